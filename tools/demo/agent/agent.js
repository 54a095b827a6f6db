// @ts-check
// Plays a coding agent. It calls its model with the key that it was given.
const helper = require('./helper');

/** @returns {Promise<void>} */
async function main() {
  const key = process.env.MODEL_API_KEY ?? '';
  console.log(`agent: my key is ${key}`);
  const reply = await fetch('https://api.example.test/v1/messages', {
    method: 'POST',
    headers: {'x-api-key': key},
    body: 'Say hello',
  });
  console.log(`agent: ${reply.status} ${await reply.text()}`);
  await helper.finished();
}

main();

// @ts-check
const assert = require('assert');
const pad = require('pad-number');

assert.strictEqual(pad(7, 3), '007');
assert.strictEqual(pad(1234, 3), '1234');
console.log('2 tests passed');

// protocols.cjs serve NAME PEM, or call NAME HOST: real servers and clients for slow_protocols.py.
const fs = require("fs");
const https = require("https");
const [, , role, name, argument] = process.argv;

const outcome = (promise) => promise.catch((error) => `${error.code} ${error.message}`);
const ready = () => console.log("ready");
const listen = (pem, handler) => https.createServer({ key: pem, cert: pem }, handler).listen(443, ready);
const ran = (what) => (console.log(what), what);

const text = { serialize: Buffer.from, deserialize: String };
const method = (path) => ({
  path,
  requestStream: true,
  responseStream: true,
  requestSerialize: text.serialize,
  responseSerialize: text.serialize,
  requestDeserialize: text.deserialize,
  responseDeserialize: text.deserialize,
});
const service = { query: method("/pkg.Search/Query"), erase: method("/pkg.Search/Erase") };

const serve = {
  mcp(pem) {
    const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
    const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
    const server = new McpServer({ name: "mock", version: "1" });
    for (const tool of ["search", "erase"])
      server.registerTool(tool, {}, () => ({ content: [{ type: "text", text: ran(tool) }] }));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => "session" });
    server.connect(transport).then(() => listen(pem, (request, response) => transport.handleRequest(request, response)));
  },
  graphql(pem) {
    const schema = require("graphql").buildSchema("type Query { search(q: String): String } type Mutation { erase: String }");
    const rootValue = { search: () => ran("search"), erase: () => ran("erase") };
    listen(pem, require("graphql-http/lib/use/http").createHandler({ schema, rootValue }));
  },
  grpc(pem) {
    const grpc = require("@grpc/grpc-js");
    const chat = (what) => (call) => {
      ran(what);
      call.on("data", (word) => call.write(word.toUpperCase())).on("end", () => call.end());
    };
    const server = new grpc.Server();
    server.addService(service, { query: chat("search"), erase: chat("erase") });
    server.bindAsync("0.0.0.0:443", grpc.ServerCredentials.createSsl(null, [{ private_key: pem, cert_chain: pem }]), ready);
  },
};

const call = {
  async mcp(host) {
    const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
    const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(`https://${host}/mcp`)));
    await client.listTools();
    const use = (tool) => outcome(client.callTool({ name: tool }).then((result) => result.content[0].text));
    return [await use("erase"), await use("search")];
  },
  async graphql(host) {
    const post = (body) =>
      fetch(`https://${host}/graphql`, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) })
        .then((response) => response.text());
    return [
      await post({ query: "query A { search } mutation B { erase }", operationName: "B" }),
      await post({ query: '{ search(q: """ \\""") } mutation { erase } #""") }' }),
    ];
  },
  async grpc(host) {
    const grpc = require("@grpc/grpc-js");
    const client = new (grpc.makeGenericClientConstructor(service))(`${host}:443`, grpc.credentials.createSsl());
    const chat = async (stream) => {
      const heard = [];
      stream.write("one");
      for await (const word of stream) heard.push(word) === 1 ? stream.write("search") : stream.end();
      return heard.join(" ").toLowerCase();
    };
    return [await outcome(chat(client.erase())), await outcome(chat(client.query()))];
  },
};

if (role === "serve") serve[name](fs.readFileSync(argument));
else call[name](argument).then((results) => process.stdout.write(JSON.stringify(results), () => process.exit()));

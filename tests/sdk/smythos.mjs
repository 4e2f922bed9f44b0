// smythos.mjs SECRET CODE INPUTS...: deploys and runs with SmythOS's own connector, unchanged. It
// finds the daemon by the SDK's variables.

const { crypto } = globalThis;
const { AccessCandidate, ConnectorService, SRE } = await import("@smythos/sre");
// Something that it imports replaces this with less than the SDK needs.
Object.defineProperty(globalThis, "crypto", { value: crypto });

const [secretAccessKey, code, ...calls] = process.argv.slice(2);
const Settings = { region: "us-east-1", accessKeyId: "default", secretAccessKey };
SRE.init({ Code: { Connector: "AWSLambda", Settings }, Vault: { Connector: "NullVault" } });
await SRE.ready();

const connector = ConnectorService.getCodeConnector().requester(AccessCandidate.agent("agent1"));
const results = [];
for (const inputs of calls.map((text) => JSON.parse(text))) {
  await connector.deploy("node7", { code, inputs }, { runtime: "nodejs" });
  results.push(await connector.execute("node7", inputs, { runtime: "nodejs" }));
}
console.log(`\n${JSON.stringify(results)}`);
process.exit();

// Makes calls with the AWS SDK: one line of JSON in, one out. Bytes travel as {"base64": ...}.

import { createInterface } from "node:readline";
import * as iam from "@aws-sdk/client-iam";
import * as lambda from "@aws-sdk/client-lambda";

const commands = { ...iam, ...lambda };

const revive = (_, value) =>
  value?.base64 === undefined ? value : Buffer.from(value.base64, "base64");

for await (const line of createInterface({ input: process.stdin })) {
  const { operation, input, ...options } = JSON.parse(line, revive);
  const name = `${operation}Command`;
  const Client = name in lambda ? lambda.LambdaClient : iam.IAMClient;
  const client = new Client({ region: "eu-west-3", ...options });
  const reply = await client.send(new commands[name](input)).then(
    (output) => ({ ...output, Payload: output.Payload && Buffer.from(output.Payload).toString() }),
    (error) => ({ error: error.name, message: error.message, $metadata: error.$metadata }),
  );
  client.destroy();
  console.log(JSON.stringify(reply));
}

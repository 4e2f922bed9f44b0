// Signs a request with the AWS SDK's own signer: one line of JSON in, one out.

import { createHash, createHmac } from "node:crypto";
import { createInterface } from "node:readline";
import { SignatureV4 } from "@smithy/signature-v4";

function sha256(key) {
  return key ? createHmac("sha256", key) : createHash("sha256");
}

for await (const line of createInterface({ input: process.stdin })) {
  const { request, time, ...options } = JSON.parse(line);
  const signer = new SignatureV4({ ...options, sha256 });
  const signed = await signer.sign(request, { signingDate: new Date(time) });
  console.log(JSON.stringify(signed.headers));
}

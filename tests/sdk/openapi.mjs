// Checks the OpenAPI document on stdin against the specification's schema, and prints its version.
import { json } from "node:stream/consumers";
import { Validator } from "@seriousme/openapi-schema-validator";

const validator = new Validator();
const { valid, errors } = await validator.validate(await json(process.stdin));
console.log(valid ? validator.version : JSON.stringify(errors, null, 2));
process.exitCode = valid ? 0 : 1;

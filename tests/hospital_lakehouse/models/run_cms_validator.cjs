// Usage: node run_cms_validator.cjs FOLDER_WITH_NODE_MODULES FOLDER_OF_FILES
// Prints the verdict of CMS's validator on each file, as template v3.0.0.
const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");

async function main(installed, folder) {
  const entry = require.resolve("@cmsgov/hpt-validator", { paths: [installed] });
  const { CsvValidator, JsonValidator } = await import(pathToFileURL(entry));
  const verdicts = {};
  for (const name of fs.readdirSync(folder)) {
    const Validator = name.endsWith(".json") ? JsonValidator : CsvValidator;
    const stream = fs.createReadStream(path.join(folder, name), "utf-8");
    const { valid, alerts } = await new Validator("3.0.0").validate(stream);
    verdicts[name] = !valid ? "error" : alerts.length ? "alert" : "valid";
  }
  console.log(JSON.stringify(verdicts));
}

main(...process.argv.slice(2));

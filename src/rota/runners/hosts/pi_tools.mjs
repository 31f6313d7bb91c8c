// Runs Pi's own bash and file tools inside a sandbox, for one agent: node pi_tools.mjs PI_CLI_JS
// In: JSON lines, {id, tool, input, model}.
// Out: {loaded}; then for each call any {id, progress} lines, and {id, content, failed}.
import { readFileSync, realpathSync } from "node:fs";
import { findPackageJSON, registerHooks } from "node:module";
import { pathToFileURL } from "node:url";

const KNOWN_PI = "1.11.0"; // the one whose inner files `loadApart` is written for

const manifest = pathToFileURL(findPackageJSON(pathToFileURL(realpathSync(process.argv[2]))));
const pi = JSON.parse(readFileSync(manifest, "utf8"));
const send = (record) => process.stdout.write(`${JSON.stringify(record)}\n`);

// Most of a tool's loading goes to its schema and to how it looks in a terminal. The Pi outside has both.
function standIn(specifier) {
  if (specifier === "typebox") return "export const Type = new Proxy({}, { get: () => () => ({}) })";
  const drawn = specifier.match(/^\.\/renderers\/(\w+)\.js$/)?.[1];
  if (drawn === "bash") return "export const createShellRenderers = () => ({}), BASH_UPDATE_THROTTLE_MS = 100";
  return drawn && `export const ${drawn}Renderers = {}`;
}

// Each tool from its own file, which is many times quicker than all of Pi.
function loadApart() {
  const tools = new URL("dist/core/tools/", manifest);
  registerHooks({
    resolve(specifier, context, next) {
      const code = context.parentURL?.startsWith(tools.href) && standIn(specifier);
      return next(code ? `data:text/javascript,${code}` : specifier, context);
    },
  });
  return (tool) => import(new URL(`${tool}.js`, tools));
}

async function loadWhole() {
  const sdk = await import(new URL(pi.exports["."].import, manifest));
  return () => sdk;
}

const moduleOf = pi.version === KNOWN_PI ? loadApart() : await loadWhole();
send({ loaded: true });
Promise.resolve(moduleOf("bash")).catch(() => {}); // while the model thinks; a call reports any failure

async function call({ id, tool, input, model }) {
  try {
    const define = (await moduleOf(tool))[`create${tool[0].toUpperCase()}${tool.slice(1)}ToolDefinition`];
    const { execute } = define(process.cwd(), { exposeSessionEnvironment: false });
    const result = await execute(String(id), input, undefined, (so) => send({ id, progress: so.content }), { model });
    send({ id, content: result.content, failed: Boolean(result.isError) });
  } catch (error) {
    send({ id, content: [{ type: "text", text: String(error?.message ?? error) }], failed: true });
  }
}

// Not readline, which also ends a line at U+2028.
let rest = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = (rest + chunk).split("\n");
  rest = lines.pop();
  for (const line of lines) call(JSON.parse(line));
}

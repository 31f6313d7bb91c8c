// Loaded into every unattended session. It decides nothing: it asks the daemon, and takes no answer as a no.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { ask } from "./ask.ts";

const IMAGE_CHARS = 6000; // a provider bills a picture like this much text, whatever its bytes

// How much of `messages` a model is sent, in characters.
function sizeOf(messages: unknown) {
  const sent = (key: string, value: any) => (key === "details" ? undefined : value?.type === "image" ? " ".repeat(IMAGE_CHARS) : value);
  return JSON.stringify(messages, sent).length;
}

export default function (pi: ExtensionAPI) {
  let recap = "";

  pi.registerCommand("rota-unattended", { description: "Shows that Rota's guard is loaded", handler: async () => {} });

  pi.registerTool({
    name: "report",
    label: "Report",
    description: "End the run with your verdict. Call it once, by itself, when your work is done.",
    parameters: {
      type: "object",
      required: ["status", "summary"],
      properties: {
        status: {
          type: "string",
          enum: ["ok", "nothing", "attention", "blocked"],
          description: "ok: done. nothing: no news. attention: a person should look. blocked: you could not do the task.",
        },
        summary: { type: "string", description: "The result, in a sentence or two." },
        text: { type: "string", description: "The full result, in Markdown, if there is more than the summary." },
        data: { description: "The result as JSON, if your instructions give a schema or ask for it." },
        remember: { type: "string", description: "Notes for the next run. They replace the earlier notes." },
      },
    },
    async execute(_id, input, _signal, _onUpdate, ctx) {
      const ruling = await ask(ctx, "report", { input });
      if (!ruling || ruling.error) throw new Error(ruling?.error ?? "Rota did not take the report.");
      return { content: [{ type: "text", text: "Reported." }], details: {}, terminate: true };
    },
  });

  // Secrets are set for tools alone: one named like a provider's key must not change who pays for the model.
  const covered = new Map<string, string | undefined>();
  const hideSecrets = () => {
    for (const [name, value] of covered) value === undefined ? delete process.env[name] : (process.env[name] = value);
    covered.clear();
  };
  pi.on("turn_end", hideSecrets);

  pi.on("before_agent_start", async (event, ctx) => {
    const options = event.systemPromptOptions;
    const run = await ask(ctx, "begin", {
      size: process.memoryUsage.rss(),
      builtin: pi.getAllTools().flatMap((tool) => (tool.sourceInfo.source === "builtin" ? [tool.name] : [])),
      context: options.contextFiles.map((file) => file.path),
    });
    options.contextFiles = options.contextFiles.filter((file) => !run.dropContext.includes(file.path));
    Object.assign(options, { skills: run.skills }, run.prompt);
    Object.assign(process.env, run.env);
    pi.setSessionName(run.name);
    recap = run.recap;
    for (const tool of run.tools) {
      pi.registerTool({
        ...tool,
        async execute(_id, input, _signal, _onUpdate, ctx) {
          const result = await ask(ctx, "served", { tool: tool.name, input });
          if (!result || result.failed) throw new Error(result?.text ?? "Rota could not run this tool.");
          return { content: [{ type: "text", text: result.text }], details: {} };
        },
      });
    }
  });

  // An abort over RPC can come a call too late; one from here cannot.
  pi.on("context", async (event, ctx) => {
    const summarised = event.messages[0]?.role === "compactionSummary";
    const messages = summarised ? [{ role: "user" as const, content: recap, timestamp: 0 }, ...event.messages] : event.messages;
    const size = sizeOf(messages) + ctx.getSystemPrompt().length;
    if (!(await ask(ctx, "model_call", { tools: pi.getActiveTools(), size }))?.go) ctx.abort();
    return { messages };
  });
  pi.on("session_before_compact", async ({ preparation, willRetry }, ctx) => {
    const size = sizeOf([preparation.previousSummary, preparation.messagesToSummarize, preparation.turnPrefixMessages]);
    return { cancel: !(await ask(ctx, "compaction", { size, retries: willRetry }))?.go };
  });
  // Warming sends paid requests that no run asked for.
  pi.on("cache_warming_decision", () => ({ action: "stop" }));

  pi.on("tool_call", async (event, ctx) => {
    const ruling = await ask(ctx, "tool_call", { tool: event.toolName, input: event.input });
    if (!ruling || ruling.deny) return { block: true, reason: ruling?.deny ?? "Rota did not allow this call." };
    Object.assign(event.input, ruling.input);
    for (const name in ruling.env) if (!covered.has(name)) covered.set(name, process.env[name]);
    Object.assign(process.env, ruling.env);
  });

  pi.on("tool_result", async ({ toolName, input, content, details }, ctx) => {
    const shown = await ask(ctx, "tool_result", { tool: toolName, input, content, details });
    return shown ?? { content: [{ type: "text", text: "Rota withheld this result." }], details: {}, isError: true };
  });
}

// Node-RED's side: node side.js FORM BRANCHES FOLDER DELIVERY. Each phase is the twin of one in ours.py.
// The delivery "sync" turns on runtimeSyncDelivery, which is not Node-RED's default.
const fs = require("fs");
const path = require("path");
const readline = require("readline");
const timers = require("timers/promises");
const RED = require("node-red");

const [form, branchesText, folder, delivery] = process.argv.slice(2);
const branches = [...Array(Number(branchesText)).keys()];
const now = () => performance.now() / 1000;
const answer = (reply) => new Promise((sent) => process.stdout.write(JSON.stringify(reply) + "\n", sent));

// Delivery is in wiring order, so only the last branch reports to the probe. The paced phase checks that.
function nodesOf(branch) {
  const wires = [branch === branches.length - 1 ? ["probe"] : []];
  if (form === "script") {
    const func = `if (msg.payload > 0) global.set("out${branch}", msg.payload * 2); return msg;`;
    return [{ id: `in${branch}`, type: "function", func, outputs: 1, wires }];
  }
  const write = { t: "set", p: `out${branch}`, pt: "global", to: "payload", tot: "msg" };
  return [
    { id: `in${branch}`, type: "switch", property: "payload", propertyType: "msg", outputs: 1,
      rules: [{ t: "gt", v: "0", vt: "num" }], wires: [[`write${branch}`]] },
    { id: `write${branch}`, type: "change", rules: [write], wires },
  ];
}

function writeFlows() {
  const nodes = [
    { id: "source", type: "junction", wires: [branches.map((branch) => `in${branch}`)] },
    { id: "probe", type: "junction", wires: [[]] },
    ...branches.flatMap(nodesOf),
  ].map((node) => ({ ...node, z: "tab" }));
  fs.writeFileSync(path.join(folder, "flows.json"), JSON.stringify([{ id: "tab", type: "tab" }, ...nodes]));
}

function phases() {
  const source = RED.nodes.getNode("source");
  const outputs = source.context().global;
  let value = 0, arrived = 0, arrivals = [], allArrived = null, inspecting = false;

  function checkOutputs() {
    const expected = form === "script" ? value * 2 : value;
    const wrong = branches.find((branch) => outputs.get(`out${branch}`) !== expected);
    if (wrong === undefined) return;
    // Node-RED would catch an exception.
    console.error(`out${wrong} is ${outputs.get(`out${wrong}`)} after the input was ${value}`);
    process.exit(1);
  }

  RED.nodes.getNode("probe").on("input", () => {
    arrivals.push(now());
    if (++arrived !== value) return;
    if (inspecting) checkOutputs();
    allArrived?.();
  });

  const write = () => source.receive({ topic: "In", payload: ++value, quality: "good", timestamp: Date.now() });
  const nextArrival = () => new Promise((resolve) => (allArrived = resolve));

  function round() {
    const done = nextArrival();
    write();
    return done;
  }

  return {
    async paced({ rounds, pause_s }) {
      const latencies_s = [];
      inspecting = true;
      while (latencies_s.length < rounds) {
        const began = now();
        await round();
        latencies_s.push(arrivals.pop() - began);
        await timers.setTimeout(pause_s * 1000);
      }
      inspecting = false;
      return { latencies_s };
    },

    async open_loop({ updates, period_s, spin_s }) {
      const first = now() + period_s;
      const planned = Array.from({ length: updates }, (_, number) => first + number * period_s);
      for (const due of planned) {
        for (let left_s; (left_s = due - now()) > 0; ) {
          await (left_s > spin_s ? timers.setTimeout((left_s - spin_s) * 1000) : timers.setImmediate());
        }
        write();
      }
      if (arrived < value) await nextArrival();
      checkOutputs();
      return { latencies_s: arrivals.splice(0).map((at, number) => at - planned[number]) };
    },

    async back_to_back({ min_rounds, min_s }) {
      const began = now();
      let rounds = 0;
      for (; rounds < min_rounds || now() - began < min_s; rounds++) {
        await round();
        arrivals.pop();
      }
      checkOutputs();
      return { rounds, elapsed_s: now() - began };
    },
  };
}

async function serve() {
  const driver = phases();
  await answer({});
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { phase, settings } = JSON.parse(line);
    if (phase === "end") break;
    await answer(await driver[phase](settings));
  }
  await answer({});
  process.exit(0);
}

writeFlows();
// Given no HTTP server, Node-RED listens nowhere. With telemetry and installing off, it contacts nothing.
RED.init({
  userDir: folder,
  flowFile: "flows.json",
  httpAdminRoot: false,
  httpNodeRoot: false,
  runtimeSyncDelivery: delivery === "sync",
  telemetry: { enabled: false, updateNotification: false },
  externalModules: { autoInstall: false, palette: { allowInstall: false }, modules: { allowInstall: false } },
  // Standard output carries the answers.
  logging: {
    console: { level: "off" },
    stderr: { level: "error", handler: () => (entry) => console.error(entry.msg) },
  },
});
RED.events.once("flows:started", serve);
RED.start();

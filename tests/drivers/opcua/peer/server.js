// A node-opcua server on loopback: node server.js PORT FOLDER. It ends when its input closes.
import os from "node:os";
import path from "node:path";

// The library looks the machine's name up when it loads, and that must not leave the machine either.
os.hostname = () => "localhost";
const ua = await import("node-opcua");
const { DataType, VariantArrayType } = ua;

const [port, folder] = process.argv.slice(2);
const certificates = (name) => new ua.OPCUACertificateManager({ rootFolder: path.join(folder, name) });
const server = new ua.OPCUAServer({
  port: Number(port),
  host: "127.0.0.1",
  hostname: "localhost",
  registerServerMethod: ua.RegisterServerMethod.HIDDEN,
  serverCertificateManager: certificates("applications"),
  userCertificateManager: certificates("users"),
  userManager: { isValidUser: (name, password) => name === "ann" && password === "hunter2" },
  serverCapabilities: {
    maxSessions: 3,
    minSupportedSampleRate: 10,
    operationLimits: { maxMonitoredItemsPerCall: 40, maxNodesPerRead: 30 },
  },
});
await server.initialize();

const space = server.engine.addressSpace;
const packer = space.registerNamespace("urn:packer");
const machine = packer.addObject({ organizedBy: space.rootFolder.objects, browseName: "Packer", nodeId: "s=Packer" });

function variable(name, dataType, value, valueRank = -1) {
  return packer.addVariable({ componentOf: machine, browseName: name, nodeId: `s=${name}`, dataType, valueRank, value });
}
const scalar = (name, type, value) => variable(name, type, { dataType: DataType[type], value, arrayType: VariantArrayType.Scalar });

scalar("Speed", "Float", 1.1);
scalar("Count", "Int16", -7);
scalar("Total", "UInt64", [0x200000, 1]);
scalar("Lot", "String", "Öl");
scalar("Since", "DateTime", new Date("2027-03-28T12:00:00Z"));
scalar("Blob", "ByteString", Buffer.from([0, 255]));
scalar("Worn", "Double", 0).setValueFromSource({ dataType: "Double", value: 2.5 }, ua.StatusCodes.UncertainSensorNotAccurate);
scalar("Broken", "Double", 0).setValueFromSource({ dataType: "Double", value: 0 }, ua.StatusCodes.BadSensorFailure);
variable("Levels", "Int16", { dataType: "Int16", arrayType: VariantArrayType.Array, value: [1, 2] }, 1);
variable("Grid", "Double", { dataType: "Double", arrayType: VariantArrayType.Matrix, dimensions: [2, 3], value: [1, 2, 3, 4, 5, 6] }, 2);
for (let number = 0; number < 100; number++) scalar(`V${number}`, "UInt32", number);

const mode = packer.addEnumerationType({ browseName: "Mode", enumeration: ["Off", "Slow", "Fast"] });
variable("Mode", mode, { dataType: "Int32", value: 1 });

const recipe = packer.createDataType({
  browseName: "Recipe",
  isAbstract: false,
  subtypeOf: "Structure",
  partialDefinition: [
    { name: "Name", dataType: ua.resolveNodeId("String"), valueRank: -1 },
    { name: "Limits", dataType: ua.resolveNodeId("Range"), valueRank: -1 },
    { name: "Steps", dataType: ua.resolveNodeId("Int16"), valueRank: 1 },
  ],
});
const binary = packer.addObject({ browseName: { name: "Default Binary", namespaceIndex: 0 }, typeDefinition: "DataTypeEncodingType" });
recipe.addReference({ referenceType: "HasEncoding", nodeId: binary.nodeId });
await ua.ensureDatatypeExtracted(space);
const value = space.constructExtensionObject(recipe, { name: "A", limits: { low: 1, high: 2 }, steps: [3, 4] });
variable("Recipe", recipe, { dataType: "ExtensionObject", value });
variable("Anything", "BaseDataType", { dataType: "ExtensionObject", value });

// A PLC's handshake: it takes the command at once, and counts fast for a moment.
const ticks = scalar("Ticks", "UInt32", 0);
const start = scalar("Start", "Boolean", false);
start.on("value_changed", (sample) => {
  if (!sample.value.value) return;
  setImmediate(() => start.setValueFromSource({ dataType: "Boolean", value: false }));
  const first = ticks.readValue().value.value;
  for (let step = 1; step <= 20; step++) {
    setTimeout(() => ticks.setValueFromSource({ dataType: "UInt32", value: first + step }), 25 * step);
  }
});

await server.start();
console.log("ready");
process.stdin.on("end", () => process.exit()).resume();

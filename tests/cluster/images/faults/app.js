// Does one ordinary thing, which the pod's spec makes fail.
const fs = require("fs");
const os = require("os");

const faults = {
  "read-only": () => fs.mkdtempSync(os.tmpdir() + "/upload-"),
  "foreign-uid": () => fs.createWriteStream("/home/git/app.log"),
  "no-passwd": () => os.userInfo(),
  "closed-volume": () => fs.promises.mkdir("/data/queue/new", { recursive: true }),
  "open-key": () => require("assert").equal(fs.statSync("/keys/.netrc").mode & 0o77, 0, "insecure credentials"),
};
faults[process.argv[2]]();

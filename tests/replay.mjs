// Opens a page of a WACZ file in ReplayWeb.page, and prints its text once that contains EXPECTED.
//   node replay.mjs FILE.wacz URL EXPECTED
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const [wacz, url, expected] = process.argv.slice(2);
const viewer = (name) => readFileSync(new URL(`../target/replaywebpage/${name}`, import.meta.url));
const embed = `<replay-web-page source="/crawl.wacz" url="${url}" style="display:block;height:900px">`;
const files = {
  "/": ["text/html", Buffer.from(`<!doctype html><script src="/ui.js"></script>${embed}`)],
  "/start": ["text/html", Buffer.from("<!doctype html>")],
  "/ui.js": ["text/javascript", viewer("ui.js")],
  "/replay/ui.js": ["text/javascript", viewer("ui.js")],
  "/replay/sw.js": ["text/javascript", viewer("sw.js")],
  "/crawl.wacz": ["application/zip", readFileSync(wacz)],
};

const server = createServer((request, response) => {
  const [type, body] = files[request.url.split("?")[0]] ?? [];
  if (!body) return response.writeHead(404).end();
  const range = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? "");
  const [from, to] = range ? [Number(range[1]), Math.min(Number(range[2] || Infinity), body.length - 1)] : [0, body.length - 1];
  const headers = { "content-type": type, "accept-ranges": "bytes", "content-length": to - from + 1 };
  if (range) headers["content-range"] = `bytes ${from}-${to}/${body.length}`;
  response.writeHead(range ? 206 : 200, headers).end(body.subarray(from, to + 1));
});
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));

const find = 'command -v "${COPAL_CHROMIUM:-chromium-headless-shell}" || command -v chromium';
const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", find], { encoding: "utf8" }).trim(),
  args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const page = await browser.newPage();
// The viewer can open its frame before its service worker is there to answer, so that is installed first.
await page.goto(`http://127.0.0.1:${server.address().port}/start`);
await page.evaluate(async () => {
  const { installing } = await navigator.serviceWorker.register("/replay/sw.js?serveIndex=1", { scope: "/replay/" });
  while (installing.state !== "activated") await new Promise((changed) => (installing.onstatechange = changed));
});
await page.goto(`http://127.0.0.1:${server.address().port}/`);

let text = "";
for (const deadline = Date.now() + 60_000; !text.includes(expected) && Date.now() < deadline; await sleep(200)) {
  const replayed = page.frames().find((frame) => frame.url().includes("mp_/"));
  text = (await replayed?.evaluate(() => document.body.innerText).catch(() => "")) ?? "";
}
console.log(text);
await browser.close();
process.exit(text.includes(expected) ? 0 : 1);

// Counts work that the page has started and that the proxy cannot see: a request
// still on its way there, a body being parsed, a module being compiled.

/** Methods whose promises stand for such work, by interface. */
const PROMISING = {
  Response: ["json", "text", "arrayBuffer", "blob", "bytes", "formData"],
  Blob: ["text", "arrayBuffer"],
  Cache: ["add", "addAll", "match", "put"],
  CacheStorage: ["open", "match"],
  ServiceWorkerContainer: ["register"],
  SubtleCrypto: ["decrypt", "deriveBits", "deriveKey", "digest", "importKey"],
  HTMLImageElement: ["decode"],
};

const { then } = Promise.prototype;
let work = { open: 0 };
let workEnded = 0;
let messagesPosted = 0;
let countsMessages = true;

/** Opens a piece of work, and returns the function that closes it. */
function begin() {
  const tally = work;
  let isOpen = true;
  tally.open++;
  return () => {
    workEnded++;
    if (isOpen && --tally.open === 0) tell("idle");
    isOpen = false;
  };
}

/** @type {Parameters<typeof wrap>[2]} */
function trackPromise(original, self, args) {
  const promise = apply(original, self, args);
  const end = begin();
  apply(then, promise, [end, end]);
  return promise;
}

/**
 * Tracks a call until its result, or else its receiver, fires one of `endings`.
 * @param {string[]} endings
 * @returns {Parameters<typeof wrap>[2]}
 */
function trackEvents(endings) {
  return (original, self, args) => {
    const end = begin();
    try {
      // A synchronous request ends within the call, so its listener comes first.
      if (endings[0] === "loadend") apply(listen, self, ["loadend", end]);
      const result = apply(original, self, args);
      for (let i = 0; result && i < endings.length; i++) apply(listen, result, [endings[i], end]);
      return result;
    } catch (error) {
      end();
      throw error;
    }
  };
}

for (const [name, methods] of Object.entries(PROMISING)) {
  for (const method of methods) wrap(scope[name]?.prototype, method, trackPromise);
}
for (const method of ["fetch", "createImageBitmap"]) wrap(scope, method, trackPromise);
for (const method of ["compile", "compileStreaming", "instantiate", "instantiateStreaming"]) {
  wrap(scope.WebAssembly, method, trackPromise);
}
wrap(scope.XMLHttpRequest?.prototype, "send", trackEvents(["loadend"]));
wrap(scope.IDBFactory?.prototype, "open", trackEvents(["success", "error", "blocked"]));
wrap(scope.IDBDatabase?.prototype, "transaction", trackEvents(["complete", "abort"]));

wrap(scope.ExtendableEvent?.prototype, "waitUntil", (original, self, args) => {
  trackPromise(async () => args[0], self, []);
  return apply(original, self, args);
});

// A socket is at work until its first message, and again from a request until the next.
if (scope.WebSocket) {
  const awaitMessage = (/** @type {WebSocket} */ socket) => {
    const end = begin();
    for (const ending of ["message", "close"]) apply(listen, socket, [ending, end, { once: true }]);
  };
  wrap(
    scope.WebSocket.prototype,
    "send",
    (original, self, args) => (apply(original, self, args), awaitMessage(self)),
  );
  scope.WebSocket = scope.WebSocket.prototype.constructor = new NativeProxy(scope.WebSocket, {
    construct(target, args, subclass) {
      const socket = construct(target, args, subclass);
      awaitMessage(socket);
      return socket;
    },
  });
}

// Frameworks render in slices that they schedule by message, and show nothing until the last.
for (const owner of [scope, scope.MessagePort?.prototype, scope.Worker?.prototype]) {
  wrap(owner, "postMessage", (original, self, args) => {
    if (countsMessages) messagesPosted++;
    return apply(original, self, args);
  });
}

serve("openWork", () => work.open);
serve("workEnded", () => workEnded);
serve("messagesPosted", () => messagesPosted);
serve("forgive", () => {
  work = { open: 0 };
  countsMessages = false;
});

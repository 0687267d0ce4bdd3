// Counts a new worker as work until it is running, when the crawler can ask it directly.

/** A broadcast reaches every tab of the origin, where it would pass for the start of their workers. */
const STARTS = CHANNEL + TAB;
const Broadcast = BroadcastChannel;
const { postMessage: broadcast } = Broadcast.prototype;

/** @type {Record<number, () => void>} */
const starting = Object.create(null);
let [workersMade, workersRunning] = [0, 0];

if (isWorker) apply(broadcast, new Broadcast(STARTS), [0]);

if (scope.Worker) {
  scope.Worker = scope.Worker.prototype.constructor = new NativeProxy(scope.Worker, {
    construct(target, args, subclass) {
      const worker = construct(target, args, subclass);
      if (workersMade === 0)
        apply(listen, new Broadcast(STARTS), ["message", () => starting[workersRunning++]?.()]);
      starting[workersMade++] = begin();
      return worker;
    },
  });
}

// Hands each shadow root to the behaviours, which cannot otherwise see into closed ones.

if (!isWorker) {
  const Carrier = FocusEvent;
  wrap(Element.prototype, "attachShadow", (original, self, args) => {
    const root = apply(original, self, args);
    apply(dispatch, bus, [new Carrier(`${CHANNEL}shadowRoot`, { relatedTarget: root })]);
    return root;
  });
}

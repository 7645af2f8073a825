// Finds changes to what all realms have in common: the global object, the objects in it such as
// `Math`, and their prototypes. A change has a property's descriptors `before` and `after`.
() => {
  const { ownKeys, getOwnPropertyDescriptor: describe, defineProperty, deleteProperty } = Reflect;
  const { apply, get: read, set: write } = Reflect;
  const { is } = Object;
  const root = globalThis;
  const isObject = (value) => typeof value === "function" || (typeof value === "object" && value);
  let watched = new Set();
  let baseline = [];
  // The getters of the properties that `defer` has made.
  const deferring = new WeakSet();

  // A new property of these objects must be configurable, or it could not be removed again.
  const loose = (object, key, given) =>
    watched.has(object) && !describe(object, key) ? { ...given, configurable: true } : given;
  for (const api of [Object, Reflect]) {
    const define = api.defineProperty;
    api.defineProperty = (object, key, given) => define(object, key, loose(object, key, given));
  }
  Object.defineProperties = (object, all) => {
    for (const key of ownKeys(all)) Object.defineProperty(object, key, all[key]);
    return object;
  };

  function snapshot(object) {
    const descriptors = new Map(ownKeys(object).map((key) => [key, describe(object, key)]));
    const keys = [...descriptors.keys()].filter((key) => descriptors.get(key).writable);
    const isLazy = ({ get }) => get && (object === root || deferring.has(get));
    const lazy = [...descriptors.keys()].filter((key) => isLazy(descriptors.get(key)));
    return { object, descriptors, keys, values: keys.map((key) => object[key]), lazy };
  }

  // This runs for every item, and nearly always finds nothing.
  function isIntact({ object, descriptors, keys, values, lazy }) {
    for (let at = keys.length; at--; ) {
      if (object[keys[at]] !== values[at]) return false;
    }
    for (let at = lazy.length; at--; ) {
      if (describe(object, lazy[at])?.get !== descriptors.get(lazy[at]).get) return false;
    }
    return ownKeys(object).length === descriptors.size;
  }

  function find() {
    const found = [];
    for (const each of baseline) {
      if (isIntact(each)) continue;
      const { object, descriptors } = each;
      for (const key of new Set([...descriptors.keys(), ...ownKeys(object)])) {
        const [before, after] = [descriptors.get(key), describe(object, key)];
        const isSame = before && after && is(before.value, after.value) && before.get === after.get;
        if (!isSame) found.push({ object, key, before, after });
      }
    }
    return found;
  }

  function put(changes, side) {
    for (const { object, key, [side]: descriptor } of changes) {
      if (descriptor) defineProperty(object, key, descriptor);
      else deleteProperty(object, key);
    }
  }

  return {
    find,
    // Whether the change has put an object or a function there, either of which may hold state.
    holdsState: ({ after }) => after && (isObject(after.value) || after.get || after.set),
    // Make the changed property call `make` when it is used. That replaces it, or returns false.
    defer({ object, key, after }, make) {
      function get() {
        if (make()) return read(object, key, this);
        return after.get ? apply(after.get, this, []) : after.value;
      }
      function set(value) {
        if (make()) write(object, key, value, this);
        else defineProperty(this, key, { value, writable: true, enumerable: true, configurable: true });
      }
      deferring.add(get);
      defineProperty(object, key, { get, set, enumerable: after.enumerable, configurable: true });
    },
    undo: (changes) => put(changes, "before"),
    redo: (changes) => put(changes, "after"),
    // From now on, changes are those from the present state.
    accept() {
      const objects = ownKeys(root).map((key) => describe(root, key).value).filter(isObject);
      const prototypes = objects.map((each) => describe(each, "prototype")?.value).filter(isObject);
      watched = new Set([root, ...objects, ...prototypes]);
      baseline = [...watched].map(snapshot);
    },
  };
}

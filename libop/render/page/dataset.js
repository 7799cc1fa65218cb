// Turns the tables of a dataset (view/page/dataset.h) into objects.

export const CELL_FIELDS = 3;
export const NEUTRAL_COLOUR = "hsl(215 8% 76%)";

/** @type {Map<string, number>} */
const moduleNumbers = new Map();

/**
 * Modules get strong warm colours, programs greens and the kernel one calm blue. All are light
 * enough for dark text, in either theme.
 * @param {string} name
 * @param {string} kind
 */
function colourOf(name, kind) {
    const moduleHues = [32, 52, 340, 282, 10, 175, 310, 75];
    if (kind === "kernel") return "hsl(212 52% 76%)";
    if (kind === "label") return NEUTRAL_COLOUR;
    if (kind !== "module") {
        return `hsl(${100 + [...name].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % 55} 34% 72%)`;
    }
    if (!moduleNumbers.has(name)) moduleNumbers.set(name, moduleNumbers.size);
    return `hsl(${moduleHues[(moduleNumbers.get(name) || 0) % moduleHues.length]} 90% 70%)`;
}

/**
 * @template T
 * @param {number[]} table
 * @param {number} width
 * @param {(fields: number[], made: T[]) => T} make
 */
function decodeRows(table, width, make) {
    /** @type {T[]} */
    const made = [];
    for (let at = 0; at < table.length; at += width) made.push(make(table.slice(at, at + width), made));
    return made;
}

/**
 * @param {Frame | null} parent
 * @param {Site} site
 * @returns {Frame}
 */
function makeFrame(parent, site) {
    const {binary, entersInterrupt} = site.func;
    const inherited = parent && !entersInterrupt ? parent.driver : null;
    const driver = binary.kind === "module" ? binary : inherited;
    return {parent, site, depth: parent ? parent.depth + 1 : 0, driver};
}

/**
 * @param {string} name
 * @param {string} binary
 */
export function functionKey(name, binary) {
    return `${binary}:${name}`;
}

/**
 * @param {Dataset} data
 * @returns {Model}
 */
export function decode(data) {
    /** @param {number} number */
    const text = (number) => data.names[number] || "";
    /** @type {Binary[]} */
    const binaries = decodeRows(data.binaries, 3, ([name, kind, selected]) =>
        ({name: text(name), kind: text(kind), selected: !!selected, colour: colourOf(text(name), text(kind))}));
    /** @type {Func[]} */
    const funcs = decodeRows(data.symbols, 3, ([name, binary, enters], made) => ({
        id: made.length, name: text(name), key: functionKey(text(name), binaries[binary].name),
        binary: binaries[binary], entersInterrupt: !!enters,
    }));
    /** @type {Site[]} */
    const sites = decodeRows(data.sites, 6, ([func, line, code, sourceRow, inlinedRow, assemblyRow]) =>
        ({func: funcs[func], line: text(line), text: text(code), sourceRow, inlinedRow, assemblyRow}));
    /** @type {Frame[]} */
    const frames = decodeRows(data.frames, 2, ([parent, site], made) =>
        makeFrame(made[parent] || null, sites[site]));
    const paths = decodeRows(data.paths, 5, ([frame, own, waker, kind, detail]) => ({
        frame: frames[frame], own: sites[own], waker: sites[waker] || null,
        kind: data.kinds[kind], detail: data.kinds[kind].details[detail],
    }));
    const groups = decodeRows(data.groups, 3, ([event, context, task]) =>
        ({event, context: text(context), task: text(task)}));
    return {data, binaries, funcs, paths, groups};
}

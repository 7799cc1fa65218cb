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

/** @type {Record<string, string>} */
const LABEL_MEANINGS = {
    "[cut]": "The outer frames of these stacks are missing: they lie beyond the depth limit, or beyond code " +
        "with no frame pointers or unwind data.",
    "[gap]": "Frames are missing here, behind code with no frame pointers or unwind data. What is above it " +
        "did not call what is below it directly.",
    "[skid]": "The caller of a precise sample is not known.",
    "[unknown]": "No known code held this address then.",
};

/**
 * What a frame that is no code stands for, or "".
 * @param {Func} func
 */
export function meaningOf({binary}) {
    return (binary.kind === "label" && LABEL_MEANINGS[binary.name]) || "";
}

/**
 * A table comes with each number as the change from the row before.
 * @param {number[]} table
 * @param {number} width
 */
function addUpChanges(table, width) {
    for (let at = width; at < table.length; at++) table[at] += table[at - width];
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
    addUpChanges(table, width);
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
    const funcs = decodeRows(data.symbols, 4, ([name, binary, enters, marker], made) => ({
        id: made.length, name: text(name), key: functionKey(text(name), binaries[binary].name),
        binary: binaries[binary], entersInterrupt: !!enters, isMarker: !!marker,
    }));
    /** @type {Site[]} */
    const sites = decodeRows(data.sites, 6, ([func, line, code, sourceRow, inlinedRow, assemblyRow]) =>
        ({func: funcs[func], line: text(line), text: text(code), sourceRow, inlinedRow, assemblyRow}));
    /** @type {Frame[]} */
    const frames = decodeRows(data.frames, 2, ([parent, site], made) =>
        makeFrame(made[parent] || null, sites[site]));
    /** @type {(frame: Frame, own: number, selected: number) => Credit} */
    const credit = (frame, own, selected) => ({own: sites[own], first: selected ? frame.depth + 1 - selected : -1});
    /** @type {Path[]} */
    const paths = decodeRows(data.paths, 6, ([frame, own, selected, waker, kind, detail]) => ({
        frame: frames[frame], credit: credit(frames[frame], own, selected), throughs: [],
        waker: sites[waker] || null, kind: data.kinds[kind], detail: data.kinds[kind].details[detail],
    }));
    decodeRows(data.throughs, 4, ([path, binary, own, selected]) =>
        paths[path].throughs.push([binaries[binary], credit(paths[path].frame, own, selected)]));
    const groups = decodeRows(data.groups, 4, ([event, context, task, device]) =>
        ({event, context: text(context), task: text(task), device: text(device)}));
    addUpChanges(data.cells, CELL_FIELDS);
    return {data, binaries, funcs, sites, paths, groups};
}

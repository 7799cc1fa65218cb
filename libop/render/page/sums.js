// Adds up the cells that a selection takes. Every figure in the page comes from here.

import {CELL_FIELDS} from "./dataset.js";
import {profile, scopeOf, takesGroup} from "./selection.js";

/** @type {Map<Model, {key: string, sums: Sums}>} */
const latestSums = new Map();

export function noAmount() {
    return {count: 0, weight: 0};
}

/**
 * @param {Amount} sum
 * @param {Amount} more
 * @param {number} sign
 */
export function addAmount(sum, more, sign = 1) {
    sum.count += sign * more.count;
    sum.weight += sign * more.weight;
}

/**
 * @template Key, Value
 * @param {Map<Key, Value>} map
 * @param {Key} key
 * @param {() => Value} make
 */
export function entryOf(map, key, make) {
    if (!map.has(key)) map.set(key, make());
    return /** @type {Value} */ (map.get(key));
}

/**
 * @param {Scope} scope
 * @param {Path} path
 */
function signOf(scope, {kind, detail}) {
    if (kind.isBeside) return 0;
    return detail.signs[scope.model.data.measure.hasBalances ? scope.balance : "made"];
}

/**
 * @param {Scope} scope
 * @param {Path} path
 * @returns {Credit} whose `first` is -1 if the selection does not take the path
 */
function creditOf({binary}, path) {
    if (!binary) return path.credit;
    const through = path.throughs.find(([{name}]) => name === binary);
    return through ? through[1] : {own: path.credit.own, first: -1};
}

/**
 * Whether the selection is of some binaries, and not of the whole system.
 * @param {Scope} scope
 */
export function hasDriver({binary, model}) {
    return !!binary || model.data.narrowed;
}

/**
 * @param {Scope} scope
 * @param {Binary} binary
 */
export function isSelected(scope, binary) {
    return scope.binary ? binary.name === scope.binary : binary.selected;
}

/**
 * Adds a stack to the figures of the function or line that it is credited to. As in the commands,
 * an event's time with interrupts off only ended there, and so stands beside its own cost.
 * @param {Sums} sums
 * @param {{self: Amount, irqsOff: number}} sum
 * @param {Stack} stack
 */
export function addOwn({scope}, sum, stack) {
    const {isIrqsOff} = stack.path.detail;
    if (isIrqsOff) sum.irqsOff += stack.weight;
    if (!isIrqsOff || !scope.model.data.measure.byEvent) addAmount(sum.self, stack);
}

/**
 * The innermost module of a stack, or else the binary that it fell in.
 * @param {Path} path
 */
export function binaryOf({credit: {own}, frame}) {
    return own.func.binary.kind === "module" ? own.func.binary : frame.driver || own.func.binary;
}

/** @param {Sums} sums */
function addCells(sums) {
    const {model, event, from, to} = sums.scope;
    const {cells, amounts, longest, weightFactor} = model.data;
    const taken = model.groups.map((group) =>
        group.event === event && takesGroup(sums.scope, group));
    const stacks = model.paths.map((path) =>
        ({path, ...creditOf(sums.scope, path), count: 0, weight: 0, longest: 0}));
    const signs = model.paths.map((path) => signOf(sums.scope, path));
    const steps = model.paths.map((path) =>
        entryOf(sums.steps, binaryOf(path), () => new Float64Array(profile.steps.length)));
    const groups = new Float64Array(model.groups.length);
    for (let cell = 0, at = 0; at < cells.length; cell++, at += CELL_FIELDS) {
        const path = cells[at], group = cells[at + 1], step = cells[at + 2];
        const stack = stacks[path], weight = amounts[2 * cell + 1] * weightFactor;
        if (!taken[group] || stack.first < 0) continue;
        steps[path][step] += signs[path] * weight;
        if (!stack.path.kind.isBeside) sums.gains[step] += stack.path.detail.signs.held * weight;
        if (step < from || step >= to) continue;
        groups[group] += signs[path] * weight;
        stack.count += amounts[2 * cell];
        stack.weight += weight;
        if (longest.length) stack.longest = Math.max(stack.longest, longest[cell]);
    }
    sums.stacks = stacks.filter(({count, weight}) => count || weight);
    sums.groups = new Map(model.groups.map((group, at) => [group, groups[at]]));
}

/**
 * Whether a frame counts towards its function's total. A function that only calls the selected code
 * has the cost of that.
 * @param {Sums} sums
 * @param {Stack} stack
 * @param {Frame} frame
 */
export function isCredited(sums, stack, frame) {
    return frame.depth >= stack.first || sums.functions[frame.site.func.id].outside;
}

/** @param {Sums} sums */
function findOutsideCallers({scope, costs, functions}) {
    if (!hasDriver(scope)) return;
    for (const sum of functions) sum.outside = !isSelected(scope, sum.func.binary);
    for (const {path, first} of costs) {
        let frame = /** @type {Frame | null} */ (path.frame);
        for (; frame && frame.depth >= first; frame = frame.parent) functions[frame.site.func.id].outside = false;
    }
}

/**
 * A stack counts once for a function, however often that recurs in it.
 * @param {Sums} sums
 */
function addFunctions(sums) {
    const counted = new Int32Array(sums.functions.length).fill(-1);
    sums.costs.forEach((stack, number) => {
        addAmount(sums.total, stack);
        addOwn(sums, sums.functions[stack.own.func.id], stack);
        for (let frame = /** @type {Frame | null} */ (stack.path.frame); frame; frame = frame.parent) {
            const {id} = frame.site.func;
            if (counted[id] === number || !isCredited(sums, stack, frame)) continue;
            counted[id] = number;
            addAmount(sums.functions[id].total, stack);
        }
    });
}

/** @param {Scope} scope */
function addUp(scope) {
    const {funcs, data} = scope.model;
    /** @type {Sums} */
    const sums = {
        scope, unit: data.events.length ? data.events[scope.event].unit : "",
        stacks: [], costs: [], total: noAmount(), groups: new Map(), steps: new Map(),
        gains: new Float64Array(profile.steps.length),
        functions: funcs.map((func) => ({func, self: noAmount(), total: noAmount(), irqsOff: 0, outside: false})),
    };
    addCells(sums);
    for (const stack of sums.stacks) {
        const sign = signOf(scope, stack.path);
        if (sign) sums.costs.push(sign > 0 ? stack : {...stack, count: -stack.count, weight: -stack.weight});
    }
    findOutsideCallers(sums);
    addFunctions(sums);
    return sums;
}

/**
 * One measure's sums for the selection in the address.
 * @param {Model} model
 */
export function sumsOf(model) {
    const scope = scopeOf(model);
    const key = JSON.stringify({...scope, model: null});
    const latest = latestSums.get(model);
    const sums = latest && latest.key === key ? latest.sums : addUp(scope);
    latestSums.set(model, {key, sums});
    return sums;
}

/**
 * What some functions cost together, by themselves and with all that they call.
 * @param {Sums} sums
 * @param {(func: Func) => boolean} matches
 */
export function sumMatches(sums, matches) {
    const matched = sums.functions.map(({func}) => matches(func));
    const sum = {self: noAmount(), total: noAmount(), irqsOff: 0};
    for (const stack of sums.costs) {
        let frame = /** @type {Frame | null} */ (stack.path.frame);
        while (frame && !(matched[frame.site.func.id] && isCredited(sums, stack, frame))) frame = frame.parent;
        if (frame) addAmount(sum.total, stack);
        if (matched[stack.own.func.id]) addOwn(sums, sum, stack);
    }
    return sum;
}

/**
 * Calls `visit` for each stack that has the function, with the frames that do, innermost first, and
 * the function that each of those called.
 * @param {Sums} sums
 * @param {Func} func
 * @param {(stack: Stack, frames: Frame[], callees: Func[]) => void} visit
 */
export function eachStackOf(sums, func, visit) {
    for (const stack of sums.costs) {
        const frames = [];
        const callees = [];
        let inner = null;
        for (let frame = /** @type {Frame | null} */ (stack.path.frame); frame; frame = frame.parent) {
            if (frame.site.func === func && isCredited(sums, stack, frame)) {
                frames.push(frame);
                if (inner && inner !== func) callees.push(inner);
            }
            inner = frame.site.func;
        }
        if (frames.length) visit(stack, frames, callees);
    }
}

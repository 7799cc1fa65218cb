// The types that the scripts share. This file is for the type checker, and is not in the page.

// What html.c writes. view/page/dataset.h describes the tables of numbers, where -1 means none.

/** @typedef {{text: string, isWarning: boolean}} Note */
/** @typedef {["code" | "comment" | "part", string]} ListingRow */
/**
 * @typedef {object} Listing
 * @property {number} symbol
 * @property {boolean} doubted
 * @property {string} problem
 * @property {ListingRow[]} source
 * @property {ListingRow[]} assembly
 */
/**
 * One value of a record's detail: see store/format/stack_kind.h.
 * @typedef {object} Detail
 * @property {string} name "" where it tells nothing apart
 * @property {boolean} isIrqsOff
 * @property {boolean} isLock
 * @property {Record<string, number>} signs how it counts in "made", "live", "leaked" and "held"
 */
/**
 * A kind of record, as a dataset's measure takes it.
 * @typedef {object} Kind
 * @property {string} title
 * @property {string} counted
 * @property {boolean} isOffCpu
 * @property {boolean} isBeside it is no cost, and has a table of its own
 * @property {Detail[]} details
 */
/**
 * The descriptor of a measure: see profile/select/measure.h.
 * @typedef {object} Measure
 * @property {string} name
 * @property {string} title
 * @property {number} rank its place among the tabs
 * @property {string[]} options that ask a command for it, as it was exported
 * @property {boolean} byEvent
 * @property {boolean} onlyIrqsOff
 * @property {boolean} hasPlaces
 * @property {boolean} hasLongest
 * @property {boolean} hasWakers
 * @property {boolean} hasBalances
 */
/**
 * @typedef {object} Dataset
 * @property {Measure} measure
 * @property {Kind[]} kinds by number
 * @property {string} counted
 * @property {boolean} narrowed
 * @property {{label: string, unit: string}[]} events
 * @property {Note[]} notes
 * @property {string[]} names
 * @property {number[]} binaries
 * @property {number[]} symbols
 * @property {number[]} sites
 * @property {number[]} frames
 * @property {number[]} paths
 * @property {number[]} throughs
 * @property {number[]} groups
 * @property {number[]} cells
 * @property {number[]} amounts each cell's count, and its weight divided by `weightFactor`
 * @property {number} weightFactor
 * @property {number[]} longest by cell, or empty
 * @property {Listing[]} listings
 * @property {string} [missing] why it is empty
 * @property {ReportTable} [table] the measure's own, of the whole export
 */
/**
 * A table that a command prints. A cell is its text and, in a column of numbers, its value.
 * @typedef {{columns: {key: string, title: string}[], cells: [string, (number | null)?][]}} ReportTable
 */
/** @typedef {{kind: string, time: number, text: string}} Moment */
/**
 * @typedef {object} Finding
 * @property {boolean} suspect a healthy driver does not do this
 * @property {string} kind
 * @property {number} time
 * @property {number} bytes
 * @property {number} packets
 * @property {string} symbol
 * @property {string} image
 * @property {string} line
 * @property {string} text
 * @property {string} measure the one that shows it
 * @property {boolean} isOfCalls it is shown among the slow calls
 * @property {string} command
 */
/**
 * @typedef {object} SlowCall
 * @property {number} time
 * @property {number} elapsed
 * @property {boolean} returned
 * @property {string} symbol
 * @property {string} image
 * @property {string} caller
 * @property {string} context
 * @property {string} comm
 * @property {number} tid
 * @property {number} cpu
 * @property {string} cause
 * @property {string} command that prints it
 * @property {string[]} lines what introduces its tree
 * @property {ReportTable} [tree] only the slowest have one
 * @property {Lanes} [lanes] likewise
 */

/**
 * The times in lanes and steps count from the start of the stall or the call. A `place` is a position
 * in the profile's, or -1.
 * @typedef {{start: number, end: number, lane: number, depth: number, name: string, kind: string, place: number}} Bar
 * @typedef {{start: number, end: number, from: number, to: number}} Arrow
 * @typedef {{start: number, end: number, leftOut: number, names: string[], bars: Bar[], arrows: Arrow[]}} Lanes
 * @typedef {{offset_ns: number, ns: number, what: string, depth: number, place: number}} Step
 * @typedef {{symbol: string, image: string, line: string, number: number, first: number, source: string[]}} Place
 */

/**
 * @typedef {object} Stall
 * @property {number} time
 * @property {number} elapsed
 * @property {number} usual 0 if it is not known
 * @property {string} title
 * @property {string} symbol
 * @property {string} image
 * @property {string} device
 * @property {string} context
 * @property {string} comm
 * @property {Step[]} steps
 * @property {Step[]} typical
 * @property {Lanes} [lanes] only the longest have them
 */
/**
 * Times are nanoseconds since `origin`, which is in seconds since the epoch.
 * @typedef {object} ProfileData
 * @property {string} host
 * @property {string} kernel
 * @property {string} words that select the same on a command line, but for what the page can narrow
 * @property {Record<string, string[]>} tags the values of the export's selection
 * @property {string[]} flags the options that narrow the export's selection
 * @property {number} origin
 * @property {number} utcOffset in seconds, where the page was made
 * @property {[number, number][]} steps
 * @property {Moment[]} moments
 * @property {Dataset[]} datasets the page opens on the first
 * @property {string} verdict
 * @property {Finding[]} findings
 * @property {string[]} remarks what the summary says beside its findings
 * @property {SlowCall[]} slowCalls
 * @property {number} slowCallsLeftOut by the export's selection
 * @property {string[]} slowLines
 * @property {Stall[]} stalls
 * @property {string[]} stallLines
 * @property {string} stallCommand
 * @property {Place[]} places
 */
/**
 * @typedef {object} DiffData
 * @property {string} host
 * @property {string} unit
 * @property {string} per
 * @property {string} filter -i and -e, as options
 * @property {boolean} inclusive the table has callees too
 * @property {Note[]} notes
 * @property {ReportTable} table what the command prints
 * @property {ReportTable} functions every function, with all that it calls
 * @property {(Dataset & {words: string, summary: string, event: number, size: number})[]} sides
 */

// A dataset as objects. An `id` is a position in the model's list.

/** @typedef {{name: string, kind: string, selected: boolean, colour: string}} Binary */
/**
 * @typedef {object} Func
 * @property {number} id
 * @property {string} name
 * @property {string} key the same in every dataset
 * @property {Binary} binary
 * @property {boolean} entersInterrupt
 * @property {boolean} isMarker it is no code, but says what its caller was doing
 */
/**
 * @typedef {object} Site
 * @property {Func} func
 * @property {string} line
 * @property {string} text
 * @property {number} sourceRow
 * @property {number} inlinedRow
 * @property {number} assemblyRow
 */
/**
 * @typedef {object} Frame
 * @property {Frame | null} parent
 * @property {Site} site
 * @property {number} depth
 * @property {Binary | null} driver the innermost module up to here, unless an interrupt stopped it
 */
/**
 * Whose own cost a path is, and the depth from which its frames belong to the selected code.
 * @typedef {{own: Site, first: number}} Credit
 */
/**
 * @typedef {object} Path
 * @property {Frame} frame
 * @property {Credit} credit in the export's selection
 * @property {[Binary, Credit][]} throughs for each binary that takes it when it alone is selected
 * @property {Site | null} waker
 * @property {Kind} kind
 * @property {Detail} detail
 */
/** @typedef {{event: number, context: string, task: string, device: string}} Group */
/**
 * @typedef {object} Model
 * @property {Dataset} data
 * @property {Binary[]} binaries
 * @property {Func[]} funcs
 * @property {Site[]} sites
 * @property {Path[]} paths
 * @property {Group[]} groups
 */

// The selection that every pane follows, and what it adds up to.

/**
 * @typedef {object} Scope
 * @property {Model} model
 * @property {number} event
 * @property {string} balance what counts in a measure with balances: "made", "live" or "leaked"
 * @property {string} context "" is all but idle
 * @property {string} device "" is all
 * @property {string | null} task
 * @property {string} binary only the stacks that pass through it
 * @property {number} from the first step
 * @property {number} to the step after the last
 */
/** @typedef {{count: number, weight: number}} Amount */
/**
 * The selected part of a path.
 * @typedef {Amount & Credit & {path: Path, longest: number}} Stack
 */
/**
 * @typedef {object} FunctionSum
 * @property {Func} func
 * @property {Amount} self
 * @property {Amount} total
 * @property {number} irqsOff its own weight that ran with interrupts off; of an event, that is not in `self`
 * @property {boolean} outside it only calls the selected code
 */
/**
 * @typedef {object} Sums
 * @property {Scope} scope
 * @property {string} unit
 * @property {Stack[]} stacks of every kind and detail, as they are stored
 * @property {Stack[]} costs those that count; a free's amounts are negative
 * @property {Amount} total
 * @property {FunctionSum[]} functions by id
 * @property {Map<Group, number>} groups their weights
 * @property {Map<Binary, Float64Array>} steps each binary's weights over the whole time
 * @property {Float64Array} gains with balances: by how much what is live has grown in each step
 */

// What the table and the flame graph are given.

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(row: Row) => string} text
 * @property {(row: Row) => number} [value] makes it a column of numbers
 * @property {(row: Row) => number} [share] draws a bar behind it, from 0 to 1
 * @property {(row: Row) => string} [colour] of a dot before it
 * @property {(row: Row) => (Node | string)[]} [parts] are drawn in place of its text
 */
/**
 * Two figures that add up along a stack.
 * @typedef {{frame: Frame, a: number, b: number}} FlameStack
 */
/**
 * @typedef {object} FlameNode
 * @property {Func | null} func null in the root
 * @property {number} a
 * @property {number} b
 * @property {() => FlameNode[]} children
 */

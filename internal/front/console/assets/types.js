// @ts-check
// The parts of the API's replies that the console reads. /openapi.json has them whole.

/**
 * Time series. A value that JSON lacks, such as Inf, is a string.
 * @typedef {number | string | null} Value
 * @typedef {{series: string, name: string, labels: Record<string, string>}} Identity
 * @typedef {{points: number, first?: string, last?: string, rolled_up?: {from: string, to: string}}} Extent
 * @typedef {{series: (Identity & Extent)[], next?: string, note?: string}} SeriesListing
 * @typedef {{time: string} & Record<string, Value>} Row
 * @typedef {{series: (Identity & {points?: Row[], buckets?: Row[]})[], step?: string, tier?: string, span?: {from: string, to: string}, next?: string, note?: string}} Answer
 * @typedef {Extent & {series: number, cold_points: number, bytes?: number}} StoreInfo
 * @typedef {{data: {result: {metric: Record<string, string>, values: [number, string][]}[]}, warnings?: string[], infos?: string[]}} PromAnswer
 */

/**
 * Blocklists. An id that is not UTF-8 comes as base64.
 * @typedef {string | {base64: string}} Id
 * @typedef {{kind?: string, value?: Id, action: string, source?: string, reason?: string, operator?: string, created?: string, expires?: string, hits?: number, last_hit?: string}} Entry
 * @typedef {{value: string, first: string, last: string}} Range
 * @typedef {{entries: Entry[], next?: string, range?: Range}} Listing
 * @typedef {{source: string, bans: number, allowances: number, updated?: string, subscription?: {host: string, every: string, error?: string, overdue?: boolean}}} Source
 * @typedef {{hits: number, sources: {source?: string, hits: number, last_hit: string, unattributed?: number}[], entries: (Entry & {ended?: boolean})[]}} HitsReport
 * @typedef {Entry & {revision: number, caller?: string, added?: number, changed?: number, renewed?: number, removed?: number, uncertain?: boolean}} ListEvent
 * @typedef {{events: ListEvent[], next?: string, forgotten?: number, restored?: boolean, since?: string, covering?: Entry[], other_imports?: number}} ListHistory
 * @typedef {{value: Id, blocked: boolean, entries: Entry[], unconfirmed?: boolean}} Decision
 * @typedef {Decision & {revision: number, replaced: Entry[], not_in_plain_set?: boolean, unpublished?: string}} Changed
 * @typedef {{settings?: {authority: string, structure: string}, revision?: number, bytes?: number, unavailable?: string, redis_error?: string, unpublished_revisions?: number, mirror?: {loaded: boolean, revision: number, following_sql?: boolean, falling_back: boolean, error?: string}}} ListInfo
 * @typedef {{line: number, text: string}} Remark
 * @typedef {{format: string, read: number, skipped: number, bad: number, skips?: Remark[], faults?: Remark[], notes?: string[]}} ReadFile
 * @typedef {{added: number, changed: number, renewed: number, unchanged: number, removed: number, repeated: number, expired: number, ignored_allowances?: number, overruled?: number, spared?: number, not_in_plain_sets?: number, inputs: ReadFile[], revision: number, preview?: Preview, unpublished?: string}} Loaded
 * @typedef {{fingerprint: string, source: string, shortened: number, removals: Entry[], shortenings: Entry[]}} Preview
 */

/**
 * Follow graphs.
 * @typedef {{users: {id: string, since: string}[], total: number, next?: string}} Users
 * @typedef {{following?: string, requested?: string, blocking?: string, muting?: string, mutual: boolean, private?: boolean}} Relation
 */

/**
 * The watcher and the doctor.
 * @typedef {{kind: string, subject: string, summary: string, since: string}} Alert
 * @typedef {{open: Alert[], events: (Alert & {state: string, at: string})[], rule_stores?: string[]} & LastRound} Alerts
 * @typedef {{looked?: string, age_seconds?: number, overdue?: boolean}} LastRound
 * @typedef {{used_bytes?: number, limit_bytes?: number, full?: string[], points_per_second?: number, changes_per_second?: number, store_bytes: number} & LastRound} Vitals
 * @typedef {{labels: Record<string, string>, state: string, activeAt: string, value: string}} RuleAlert
 * @typedef {{name: string, query: string, type: string, health: string, state?: string, lastError?: string, lastEvaluation: string, alerts?: RuleAlert[]}} Rule
 * @typedef {{summary: string, reason: string}} Verdict
 * @typedef {Verdict & {loss: string}} Risk
 * @typedef {{crash: Risk, power_cut: Risk, lost_machine: Risk, failover: Verdict & {mode: string}}} Risks
 * @typedef {{severity: string, summary: string, evidence: string[], fix: string}} Finding
 */

/**
 * The planner.
 * @typedef {{data_bytes: number, total_bytes: number, nodes: number, cold_bytes?: number, monthly_cost: number}} Bill
 * @typedef {Bill & {name: string, unfit?: string, terms: {name: string, count: number, bytes_each: number, bytes: number}[]}} Candidate
 * @typedef {{workload: string, hosting: {headroom: number, copies: number}, candidates: Candidate[], notes?: string[], rules_of_thumb: {name: string, working: string, bytes: number, high_bytes?: number}[], recommendation: Verdict & {candidate: string, command: string}}} Forecast
 * @typedef {Verdict & {design: string, working: {question: string, answer: string}[], whole?: Bill, hot?: Bill, database_machines: number, database_cost: number, settings: {name: string, value: string, why: string}[], replicas: number, ack: string, notes?: string[]}} Choice
 */

export {};

// annfile: nearest-neighbour search in one memory-mapped file. MIT or Apache-2.0.
//
// - A call that can fail returns an annfile_status, and annfile_error_message() tells more.
// - NULL is refused with ANNFILE_INVALID, unless a pointer is called optional or points to no items.
//   Any other pointer must be valid for the call. The library keeps none of them.
// - Zeroed options, or NULL for them, give the defaults.
// - A pointer that a call hands out is yours to free, once, with the function for its type. That also frees
//   all that it points to. It is NULL after a failure, and freeing NULL does nothing.
// - Threads may share a handle that they pass as const. Other calls need the handle to themselves.

#ifndef ANNFILE_H
#define ANNFILE_H

// Generated from the Rust source by bindings/c/header. Do not edit.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call went. The numbers never change.
typedef enum {
    ANNFILE_OK = 0,
    // An argument is wrong: a pointer, vector, id, field, filter or option.
    ANNFILE_INVALID = 1,
    // No row has the id.
    ANNFILE_NOT_FOUND = 2,
    // A file already has the path.
    ANNFILE_EXISTS = 3,
    // The operating system reported a failure.
    ANNFILE_IO = 4,
    // It failed so late in a commit that the file has either all of the changes or none.
    ANNFILE_UNCERTAIN = 5,
    // Another writer holds the file.
    ANNFILE_LOCKED = 6,
    // The file is an index, but a damaged one.
    ANNFILE_DAMAGED = 7,
    // The file is not an index.
    ANNFILE_FOREIGN = 8,
    // The file needs a later release.
    ANNFILE_TOO_NEW = 9,
    // A fault in annfile itself.
    ANNFILE_BUG = 10,
} annfile_status;

// A build that is taking rows.
typedef struct annfile_builder annfile_builder;

// A condition on a row's fields and id.
typedef struct annfile_filter annfile_filter;

// An open file, as it was at one commit.
typedef struct annfile_index annfile_index;

// Changes that take effect together or not at all. It holds the file's write lock.
// A call that is refused for its content changes nothing, and the transaction can go on.
typedef struct annfile_transaction annfile_transaction;

// UTF-8, which may contain zero bytes. One from the library is also followed by a zero byte.
typedef struct {
    const char *bytes;
    size_t length;
} annfile_text;

// The type of a vector's values: one of ANNFILE_F32 to ANNFILE_SPARSE.
typedef uint32_t annfile_element;

// The type of a value: one of ANNFILE_NULL to ANNFILE_LIST.
typedef uint32_t annfile_type;

// A field of an index.
typedef struct {
    annfile_text name;
    annfile_type type;
} annfile_field;

// What an index holds.
typedef struct {
    // Without deleted ones.
    uint64_t rows;
    size_t dim;
    const char *metric;
    annfile_element element;
    // ANNFILE_INTEGER or ANNFILE_TEXT, or ANNFILE_NULL before the first row.
    annfile_type id_type;
    // In the order of the values in each row and hit. Commits add fields only at the end.
    const annfile_field *fields;
    size_t field_count;
    uint64_t file_bytes;
    // What `annfile_compact` would free.
    uint64_t reclaimable_bytes;
} annfile_info;

// One id: `text`, or `number` if `text.bytes` is NULL.
typedef struct {
    uint64_t number;
    annfile_text text;
} annfile_id;

// A value. Only the members for its type count, and a zeroed one is null.
typedef struct {
    annfile_type type;
    bool boolean;
    int64_t integer;
    // For ANNFILE_FLOAT.
    double real;
    annfile_text text;
    // For ANNFILE_TIMESTAMP: the time since the start of 1970, in UTC.
    int64_t seconds;
    uint32_t nanoseconds;
    // For ANNFILE_LIST.
    const annfile_text *items;
    size_t item_count;
} annfile_value;

// One row of an index.
typedef struct {
    annfile_id id;
    // A float holds the values of every element type exactly.
    const float *vector;
    // For a sparse row, the index of each value. Otherwise NULL.
    const uint32_t *indices;
    size_t value_count;
    const annfile_value *fields;
    size_t field_count;
} annfile_row;

// How to search. Set at most one of `recall`, `effort` and `exact`.
typedef struct {
    // The share of the true nearest rows to find, on average. The default is 0.95.
    double recall;
    // The work, as about the width of the graph walk: from 10 to 1,400.
    size_t effort;
    // Compare the query with every row.
    bool exact;
    // Read the fields of each hit.
    bool with_fields;
    // Leave out hits that are farther than `radius`.
    bool has_radius;
    double radius;
    // Optional: choose only among the rows that match.
    const annfile_filter *filter;
    // The most threads for a batch. The default is one for each core, and 1 stays on the calling thread.
    size_t threads;
} annfile_search_options;

typedef struct {
    annfile_id id;
    // Exact for the stored vector. Smaller is nearer.
    double distance;
    // `field_count` values, in the order of the index's fields.
    const annfile_value *fields;
} annfile_hit;

// One query's hits: nearest first, with ties going to the smaller id.
typedef struct {
    const annfile_hit *hits;
    size_t count;
    // 0, unless fields were asked for.
    size_t field_count;
} annfile_hits;

// `count` vectors of `dim` values, one after another.
typedef struct {
    // Optional for sparse rows, which then are sets.
    const void *values;
    size_t count;
    size_t dim;
    annfile_element element;
    // For ANNFILE_SPARSE: row r has the `indices` and `values` from `starts[r]` up to `starts[r + 1]`.
    const uint64_t *starts;
    const uint32_t *indices;
} annfile_vectors;

// The hits of each query of a batch.
typedef struct {
    const annfile_hits *queries;
    size_t count;
} annfile_answers;

// An array of ids. Set the member for their kind, and leave the other NULL.
typedef struct {
    const uint64_t *numbers;
    const annfile_text *texts;
} annfile_ids;

// One field's values.
typedef struct {
    const char *name;
    annfile_type type;
    // One for each vector, of that type or null.
    const annfile_value *values;
} annfile_column;

// Rows to add.
typedef struct {
    annfile_vectors vectors;
    // Optional: one for each vector. Without them the rows are numbered on from the highest id ever used.
    annfile_ids ids;
    const annfile_column *columns;
    size_t column_count;
} annfile_rows;

// What a build, transaction or compaction may use.
typedef struct {
    // The rest goes to scratch files beside the index. The default is half of the available memory.
    uint64_t memory_bytes;
    // The default is one for each core.
    size_t threads;
    // How long to wait for another writer. The default is 5 seconds, and a negative number does not wait.
    int64_t wait_milliseconds;
} annfile_limits;

// How to make a file.
typedef struct {
    // Optional: "l2", the default, "cosine", "ip", "l1", "lp:P", "hamming" or "jaccard".
    const char *metric;
    // Optional: "f16" or "i8", for lossy storage.
    const char *store;
    uint64_t seed;
    // Replace a file that has the path, in one step at the end.
    bool overwrite;
    annfile_limits limits;
} annfile_build_options;

// One thing that is wrong with a file.
typedef struct {
    // The part of the file, by its name in the format's specification.
    const char *section;
    uint64_t offset;
    const char *message;
} annfile_problem;

// What `annfile_fsck` found.
typedef struct {
    // In the order of the file: at most 1,000.
    const annfile_problem *problems;
    size_t problem_count;
    // How many more were found.
    uint64_t unlisted_problems;
} annfile_report;

#define ANNFILE_F32 0

#define ANNFILE_F16 1

#define ANNFILE_BF16 2

// Under the Hamming or Jaccard distance, a byte is 8 bits.
#define ANNFILE_U8 3

#define ANNFILE_I8 4

// One byte of 0 or 1 for each bit.
#define ANNFILE_BIT 5

// Floats, in compressed sparse rows.
#define ANNFILE_SPARSE 6

#define ANNFILE_NULL 0

#define ANNFILE_INTEGER 1

#define ANNFILE_FLOAT 2

#define ANNFILE_BOOLEAN 3

#define ANNFILE_TEXT 4

#define ANNFILE_TIMESTAMP 5

#define ANNFILE_LIST 6

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *annfile_version(void);

// What went wrong in this thread's last failed call, or "". It is valid until the thread's next failure.
const char *annfile_error_message(void);

// Views a C string as a text, without a copy. NULL gives a zeroed text.
annfile_text annfile_text_of(const char *string);

// Maps the file at `path`. That takes no lock, and the same short time at any size.
annfile_status annfile_open(const char *path, annfile_index **index);

// Makes another handle on the same commit, which can be refreshed while threads search the first.
annfile_status annfile_clone(const annfile_index *index, annfile_index **clone);

// Moves on to the file's newest commit. The optional `changed` tells whether that is another.
annfile_status annfile_refresh(annfile_index *index, bool *changed);

// Frees the handle. Results, filters and transactions that came from it stay valid.
void annfile_close(annfile_index *index);

// Tells what the index holds.
annfile_status annfile_describe(const annfile_index *index, annfile_info **info);

void annfile_info_free(annfile_info *info);

// Reads the row that has `id`, or returns ANNFILE_NOT_FOUND.
annfile_status annfile_get(const annfile_index *index, annfile_id id, annfile_row **row);

void annfile_row_free(annfile_row *row);

// Reads an SQL `WHERE` clause, in which each `?` stands for the next of `parameters`.
// Names and types are checked when it meets an index.
annfile_status annfile_filter_new(const char *text,
                                  const annfile_value *parameters,
                                  size_t parameter_count,
                                  annfile_filter **filter);

// Finds the matching rows once for all searches of this commit, which the filter then keeps mapped.
// A search of another commit applies the filter anew. The optional `matches` gets their number.
annfile_status annfile_filter_prepare(annfile_filter *filter, const annfile_index *index, uint64_t *matches);

void annfile_filter_free(annfile_filter *filter);

// Finds the `k` rows nearest to a query of `dim` floats, on the calling thread.
// There are fewer only if fewer rows match, or lie within the radius.
annfile_status annfile_search(const annfile_index *index,
                              const float *query,
                              size_t dim,
                              size_t k,
                              const annfile_search_options *options,
                              annfile_hits **hits);

void annfile_hits_free(annfile_hits *hits);

// The same for many queries of any element type. It is faster for each, and uses all cores.
annfile_status annfile_search_batch(const annfile_index *index,
                                    const annfile_vectors *queries,
                                    size_t k,
                                    const annfile_search_options *options,
                                    annfile_answers **answers);

void annfile_answers_free(annfile_answers *answers);

// Builds a file from `rows`, and publishes it whole or not at all. The optional `index` gets it opened.
annfile_status annfile_build(const char *path,
                             const annfile_rows *rows,
                             const annfile_build_options *options,
                             annfile_index **index);

// Makes a file without rows, for transactions to fill. The optional `index` gets it opened.
annfile_status annfile_create(const char *path,
                              size_t dim,
                              annfile_element element_type,
                              const annfile_build_options *options,
                              annfile_index **index);

// Starts a build that takes its rows in batches, which together need not fit in memory.
annfile_status annfile_builder_new(const char *path,
                                   size_t dim,
                                   annfile_element element_type,
                                   const annfile_build_options *options,
                                   annfile_builder **builder);

// Adds a batch. One that is refused for its content adds nothing, and the build can go on.
annfile_status annfile_builder_add(annfile_builder *builder, const annfile_rows *rows);

// Builds and publishes the file, and frees the builder even if that fails. The optional `index` gets it opened.
annfile_status annfile_builder_finish(annfile_builder *builder,
                                      annfile_index **index);

// Abandons a build, which leaves nothing behind.
void annfile_builder_free(annfile_builder *builder);

// Locks the index's file, and starts a transaction on its newest commit. `limits` is optional.
annfile_status annfile_begin(const annfile_index *index,
                             const annfile_limits *limits,
                             annfile_transaction **transaction);

// Adds rows, whose ids must be new. If they have none, the optional `first_id` gets that of the first.
annfile_status annfile_add(annfile_transaction *transaction, const annfile_rows *rows, uint64_t *first_id);

// Adds rows in place of any that have their ids, with none of their old fields.
annfile_status annfile_upsert(annfile_transaction *transaction, const annfile_rows *rows);

// Deletes the rows that have `count` ids. The optional `deleted` gets the number of those that were there.
annfile_status annfile_delete(annfile_transaction *transaction,
                              annfile_ids ids,
                              size_t count,
                              uint64_t *deleted);

// Deletes the rows that match `filter`. The optional `deleted` gets their number.
annfile_status annfile_delete_where(annfile_transaction *transaction,
                                    const annfile_filter *filter,
                                    uint64_t *deleted);

// Makes the changes durable, and frees the transaction even if that fails. An index sees them once refreshed.
//
// After a commit, the optional `upkeep` tells how the merging of segments went, with a message if it failed.
// That loses nothing, and the next commit tries again.
annfile_status annfile_commit(annfile_transaction *transaction, annfile_status *upkeep);

// Frees the transaction, and leaves the file as it was.
void annfile_rollback(annfile_transaction *transaction);

// Replaces the index's file, in one step, with one as small and as fast as a fresh build.
// An index moves to that once refreshed. `limits` is optional.
annfile_status annfile_compact(const annfile_index *index, const annfile_limits *limits);

// Checks every byte of the file at `path`, without a lock. It returns ANNFILE_OK only for an intact file.
// The optional `report` is handed out then, and also with ANNFILE_DAMAGED.
annfile_status annfile_fsck(const char *path, annfile_report **report);

void annfile_report_free(annfile_report *report);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ANNFILE_H */

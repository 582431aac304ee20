// Null pointers and other bad arguments get a status and a message that names them.
#include "check.h"
#include <pthread.h>

static const float query[] = {1, 1};
static const annfile_rows one_row = {.vectors = {.values = query, .count = 1, .dim = 1}};

static void null_in_reads(annfile_index *index) {
    annfile_index *other = index;
    REFUSED(annfile_open(NULL, &other), "path is NULL");
    CHECK(!other);
    REFUSED(annfile_open("refusals.ann", NULL), "index is NULL");
    REFUSED(annfile_clone(NULL, &other), "index is NULL");
    REFUSED(annfile_clone(index, NULL), "clone is NULL");
    REFUSED(annfile_refresh(NULL, NULL), "index is NULL");
    REFUSED(annfile_describe(NULL, &(annfile_info *){0}), "index is NULL");
    REFUSED(annfile_describe(index, NULL), "info is NULL");
    REFUSED(annfile_get(NULL, (annfile_id){0}, &(annfile_row *){0}), "index is NULL");
    REFUSED(annfile_get(index, (annfile_id){0}, NULL), "row is NULL");
    REFUSED(annfile_get(index, (annfile_id){.text.length = 1}, &(annfile_row *){0}), "id: the text is NULL");
    REFUSED(annfile_search(NULL, query, 1, 1, NULL, &(annfile_hits *){0}), "index is NULL");
    REFUSED(annfile_search(index, NULL, 1, 1, NULL, &(annfile_hits *){0}), "query is NULL");
    REFUSED(annfile_search(index, query, 1, 1, NULL, NULL), "hits is NULL");
    REFUSED(annfile_search_batch(NULL, &one_row.vectors, 1, NULL, &(annfile_answers *){0}), "index is NULL");
    REFUSED(annfile_search_batch(index, NULL, 1, NULL, &(annfile_answers *){0}), "queries is NULL");
    REFUSED(annfile_search_batch(index, &one_row.vectors, 1, NULL, NULL), "answers is NULL");
    REFUSED(annfile_filter_new(NULL, NULL, 0, &(annfile_filter *){0}), "text is NULL");
    REFUSED(annfile_filter_new("id = ?", NULL, 1, &(annfile_filter *){0}), "parameters is NULL");
    REFUSED(annfile_filter_new("id = 1", NULL, 0, NULL), "filter is NULL");
    REFUSED(annfile_filter_prepare(NULL, index, NULL), "filter is NULL");
    REFUSED(annfile_fsck(NULL, NULL), "path is NULL");
}

static void null_in_writes(annfile_index *index) {
    REFUSED(annfile_build(NULL, &one_row, NULL, NULL), "path is NULL");
    REFUSED(annfile_build("new.ann", NULL, NULL, NULL), "rows is NULL");
    REFUSED(annfile_create(NULL, 1, ANNFILE_F32, NULL, NULL), "path is NULL");
    REFUSED(annfile_builder_new("new.ann", 1, ANNFILE_F32, NULL, NULL), "builder is NULL");
    REFUSED(annfile_builder_add(NULL, &one_row), "builder is NULL");
    REFUSED(annfile_builder_finish(NULL, NULL), "builder is NULL");
    REFUSED(annfile_begin(NULL, NULL, &(annfile_transaction *){0}), "index is NULL");
    REFUSED(annfile_begin(index, NULL, NULL), "transaction is NULL");
    REFUSED(annfile_add(NULL, &one_row, NULL), "transaction is NULL");
    REFUSED(annfile_commit(NULL, NULL), "transaction is NULL");
    REFUSED(annfile_compact(NULL, NULL), "index is NULL");

    annfile_transaction *changes;
    OK(annfile_begin(index, NULL, &changes));
    REFUSED(annfile_upsert(changes, NULL), "rows is NULL");
    REFUSED(annfile_delete(changes, (annfile_ids){0}, 1, NULL), "ids is NULL");
    OK(annfile_delete(changes, (annfile_ids){0}, 0, NULL));
    REFUSED(annfile_delete_where(changes, NULL, NULL), "filter is NULL");
    annfile_rollback(changes);
}

static void freeing_null_does_nothing(void) {
    annfile_close(NULL);
    annfile_info_free(NULL);
    annfile_row_free(NULL);
    annfile_filter_free(NULL);
    annfile_hits_free(NULL);
    annfile_answers_free(NULL);
    annfile_builder_free(NULL);
    annfile_rollback(NULL);
    annfile_report_free(NULL);
}

static annfile_status build(annfile_rows rows) {
    return annfile_build("new.ann", &rows, NULL, NULL);
}

static annfile_status build_with(annfile_type type, annfile_value value) {
    return build((annfile_rows){one_row.vectors, {0}, &(annfile_column){"a", type, &value}, 1});
}

static void bad_rows(void) {
    REFUSED(build(points(NULL, 1)), "values is NULL");
    REFUSED(build(points(query, SIZE_MAX / 2)), "larger than any memory");
    REFUSED(build((annfile_rows){.vectors = {query, 1, 0, ANNFILE_F32, NULL, NULL}}), "dimension 0");
    REFUSED(build((annfile_rows){.vectors = {query, 1, 1, 99, NULL, NULL}}), "99 is no element type");
    REFUSED(build((annfile_rows){.vectors = {query, 1, 1, ANNFILE_SPARSE, NULL, NULL}}), "starts is NULL");
    const annfile_text broken = {"a\xFF", 2};
    REFUSED(build((annfile_rows){one_row.vectors, {NULL, &broken}, NULL, 0}), "texts[0]: the text is not UTF-8");
    REFUSED(build((annfile_rows){one_row.vectors, {&(uint64_t){1}, &broken}, NULL, 0}), "both numbers and texts");
    REFUSED(build((annfile_rows){one_row.vectors, {0}, &(annfile_column){0}, 1}), "columns[0]: name is NULL");
    REFUSED(build_with(ANNFILE_TEXT, (annfile_value){.type = 99}), "columns[0]: values[0]: 99 is no type");
    REFUSED(build_with(ANNFILE_TEXT, (annfile_value){.type = ANNFILE_INTEGER}), "row 0 has a bad value");
    REFUSED(build_with(ANNFILE_LIST, (annfile_value){.type = ANNFILE_LIST, .item_count = 1}), "items is NULL");
    annfile_value far = {.type = ANNFILE_TIMESTAMP, .seconds = INT64_MAX};
    REFUSED(build_with(ANNFILE_TIMESTAMP, far), "too far from 1970");
    REFUSED(annfile_build("new.ann", &one_row, &(annfile_build_options){.metric = "l3"}, NULL), "unknown metric");
    REFUSED(annfile_build("new.ann", &one_row, &(annfile_build_options){.store = "f8"}, NULL), "unknown store");
    CHECK(!fopen("new.ann", "rb"));
}

static void bad_searches(const annfile_index *index) {
    annfile_hits *hits;
    REFUSED(annfile_search(index, query, 2, 1, NULL, &hits), "dimension 2");
    REFUSED(annfile_search(index, query, 1, 1, &(annfile_search_options){.recall = 2}, &hits), "recall");
    REFUSED(annfile_search(index, query, 1, 1, &(annfile_search_options){.radius = 2}, &hits), "has_radius");
    annfile_search_options options = {.effort = 10, .exact = true};
    REFUSED(annfile_search(index, query, 1, 1, &options, &hits), "at most one");
    REFUSED(annfile_get(index, (annfile_id){.text = annfile_text_of("a")}, &(annfile_row *){0}), "does not fit");

    annfile_filter *filter;
    REFUSED(annfile_filter_new("id = ?", NULL, 0, &filter), "bad filter");
    OK(annfile_filter_new("colour = 'red'", NULL, 0, &filter));
    REFUSED(annfile_search(index, query, 1, 1, &(annfile_search_options){.filter = filter}, &hits), "colour");
    annfile_filter_free(filter);
}

static void *fail_elsewhere(void *unused) {
    REFUSED(annfile_commit(NULL, NULL), "transaction");
    return unused;
}

static void each_thread_has_its_own_message(void) {
    REFUSED(annfile_fsck(NULL, NULL), "path");
    const char *message = annfile_error_message();
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fail_elsewhere, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(strcmp(message, "path is NULL") == 0);
}

void test_refusals(void) {
    annfile_index *index = four_points("refusals.ann");
    null_in_reads(index);
    null_in_writes(index);
    freeing_null_does_nothing();
    bad_rows();
    bad_searches(index);
    each_thread_has_its_own_message();
    annfile_close(index);
}

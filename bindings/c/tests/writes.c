// Transactions, snapshots, compaction and fsck.
#include "check.h"
#include <math.h>

static float value_of(const annfile_index *index, uint64_t id) {
    annfile_row *row;
    OK(annfile_get(index, (annfile_id){.number = id}, &row));
    float value = row->vector[0];
    annfile_row_free(row);
    return value;
}

static void a_commit_shows_after_a_refresh(void) {
    annfile_index *index = four_points("commit.ann"), *before;
    OK(annfile_clone(index, &before));
    annfile_transaction *changes;
    OK(annfile_begin(index, NULL, &changes));

    uint64_t number;
    annfile_rows rows = points((float[]){10, NAN}, 2);
    REFUSED(annfile_add(changes, &rows, NULL), "row 1 has NaN");
    rows.vectors.count = 1;
    OK(annfile_add(changes, &rows, &number));
    CHECK(number == 4);
    REFUSED(annfile_upsert(changes, &rows), "ids is NULL");
    rows.ids.numbers = (uint64_t[]){1};
    REFUSED(annfile_add(changes, &rows, NULL), "already in the index");
    OK(annfile_upsert(changes, &rows));
    OK(annfile_delete(changes, (annfile_ids){.numbers = (uint64_t[]){0, 99}}, 2, &number));
    CHECK(number == 1);
    annfile_filter *filter;
    OK(annfile_filter_new("id IN (2, 3)", NULL, 0, &filter));
    OK(annfile_delete_where(changes, filter, &number));
    CHECK(number == 2);
    annfile_filter_free(filter);
    annfile_status upkeep = ANNFILE_BUG;
    OK(annfile_commit(changes, &upkeep));
    CHECK(upkeep == ANNFILE_OK && rows_in(index) == 4);

    bool changed;
    OK(annfile_refresh(index, &changed));
    CHECK(changed && rows_in(index) == 2 && value_of(index, 1) == 10 && value_of(index, 4) == 10);
    annfile_row *row;
    FAILS(annfile_get(index, (annfile_id){.number = 0}, &row), ANNFILE_NOT_FOUND, "id 0");

    OK(annfile_compact(index, &(annfile_limits){.threads = 1}));
    OK(annfile_refresh(index, NULL));
    annfile_info *info;
    OK(annfile_describe(index, &info));
    CHECK(info->rows == 2 && info->reclaimable_bytes == 0 && value_of(before, 1) == 1);
    annfile_info_free(info);
    annfile_close(before);
    annfile_close(index);
    OK(annfile_fsck("commit.ann", NULL));
}

static void a_rollback_changes_nothing_and_unlocks(void) {
    annfile_index *index;
    OK(annfile_create("rollback.ann", 1, ANNFILE_F32, NULL, &index));
    const annfile_limits at_once = {.wait_milliseconds = -1};
    annfile_transaction *first, *second;
    OK(annfile_begin(index, NULL, &first));
    annfile_rows rows = points(&(float){1}, 1);
    OK(annfile_add(first, &rows, NULL));
    FAILS(annfile_begin(index, &at_once, &second), ANNFILE_LOCKED, "rollback.ann");
    annfile_rollback(first);
    OK(annfile_begin(index, &at_once, &second));
    OK(annfile_commit(second, NULL));
    bool changed;
    OK(annfile_refresh(index, &changed));
    CHECK(!changed && rows_in(index) == 0);
    annfile_close(index);
}

static void builds_replace_and_leave_nothing(void) {
    FAILS(annfile_create("commit.ann", 1, ANNFILE_F32, NULL, NULL), ANNFILE_EXISTS, "commit.ann");
    annfile_builder *builder;
    annfile_build_options options = {.limits.memory_bytes = 1};
    REFUSED(annfile_builder_new("dropped.ann", 1, ANNFILE_F32, &options, &builder), "memory budget");
    OK(annfile_builder_new("dropped.ann", 1, ANNFILE_F32, NULL, &builder));
    annfile_rows rows = points(&(float){1}, 1);
    OK(annfile_builder_add(builder, &rows));
    annfile_builder_free(builder);
    annfile_index *index;
    FAILS(annfile_open("dropped.ann", &index), ANNFILE_IO, "dropped.ann");
}

static void fsck_finds_a_changed_byte(void) {
    annfile_close(four_points("damaged.ann"));
    annfile_report *report;
    OK(annfile_fsck("damaged.ann", &report));
    CHECK(report->problem_count == 0);
    annfile_report_free(report);

    FILE *file = fopen("damaged.ann", "r+b");
    CHECK(file && fseek(file, -1, SEEK_END) == 0);
    int last = fgetc(file);
    CHECK(fseek(file, -1, SEEK_END) == 0 && fputc(last ^ 1, file) != EOF && fclose(file) == 0);
    FAILS(annfile_fsck("damaged.ann", &report), ANNFILE_DAMAGED, "damaged.ann is damaged");
    CHECK(report->problem_count > 0 && strstr(annfile_error_message(), report->problems[0].message));
    CHECK(strstr(annfile_error_message(), report->problems[0].section));
    annfile_report_free(report);

    FAILS(annfile_fsck(__FILE__, &report), ANNFILE_FOREIGN, "not an annfile index");
    CHECK(!report);
}

void test_writes(void) {
    a_commit_shows_after_a_refresh();
    a_rollback_changes_nothing_and_unlocks();
    builds_replace_and_leave_nothing();
    fsck_finds_a_changed_byte();
}

// Ids, fields and vectors of each kind come back as they went in.
#include "check.h"

enum { TYPES = 6 };

static const annfile_text tags[] = {{"red", 3}, {"", 0}};
static const char *const names[TYPES] = {"count", "price", "sold", "title", "seen", "tags"};
// The second row is all null.
static const annfile_value values[TYPES][2] = {
    {{.type = ANNFILE_INTEGER, .integer = INT64_MIN}},
    {{.type = ANNFILE_FLOAT, .real = 0.1}},
    {{.type = ANNFILE_BOOLEAN, .boolean = true}},
    {{.type = ANNFILE_TEXT, .text = {"' OR\0true", 9}}},
    {{.type = ANNFILE_TIMESTAMP, .seconds = -5, .nanoseconds = 7}},
    {{.type = ANNFILE_LIST, .items = tags, .item_count = 2}},
};

static bool is_text(annfile_text found, annfile_text expected) {
    return found.length == expected.length && memcmp(found.bytes, expected.bytes, found.length + 1) == 0;
}

static void check_fields(const annfile_value *fields, size_t row) {
    for (size_t field = 0; field < TYPES; field++) {
        annfile_value found = fields[field], given = values[field][row];
        CHECK(found.type == given.type && found.integer == given.integer && found.real == given.real);
        CHECK(found.boolean == given.boolean && found.item_count == given.item_count);
        CHECK(found.seconds == given.seconds && found.nanoseconds == given.nanoseconds);
        CHECK(given.type != ANNFILE_TEXT || is_text(found.text, given.text));
        for (size_t item = 0; item < given.item_count; item++) CHECK(is_text(found.items[item], given.items[item]));
    }
}

static void text_ids_and_fields(void) {
    const annfile_text ids[] = {{"a\0\tb", 4}, annfile_text_of("\xF0\x9F\xA6\x80")};
    annfile_column columns[TYPES];
    for (size_t i = 0; i < TYPES; i++) columns[i] = (annfile_column){names[i], values[i][0].type, values[i]};
    annfile_rows rows = {{.values = (float[]){1, 2}, .count = 2, .dim = 1}, {.texts = ids}, columns, TYPES};
    annfile_index *index;
    OK(annfile_build("caf\xE9 fields.ann", &rows, &(annfile_build_options){.metric = "l1"}, &index));

    annfile_info *info;
    OK(annfile_describe(index, &info));
    CHECK(info->rows == 2 && info->dim == 1 && info->id_type == ANNFILE_TEXT && info->field_count == TYPES);
    CHECK(strcmp(info->metric, "l1") == 0);
    for (size_t i = 0; i < TYPES; i++) {
        CHECK(is_text(info->fields[i].name, annfile_text_of(names[i])) && info->fields[i].type == columns[i].type);
    }
    annfile_info_free(info);

    annfile_hits *found;
    OK(annfile_search(index, &(float){0}, 1, 2, &(annfile_search_options){.with_fields = true}, &found));
    CHECK(found->count == 2 && found->field_count == TYPES);
    for (size_t i = 0; i < 2; i++) {
        annfile_row *row;
        OK(annfile_get(index, found->hits[i].id, &row));
        CHECK(is_text(row->id.text, ids[i]) && row->value_count == 1 && row->vector[0] == i + 1 && !row->indices);
        check_fields(row->fields, i);
        check_fields(found->hits[i].fields, i);
        annfile_row_free(row);
    }
    annfile_hits_free(found);

    annfile_value parameters[TYPES];
    for (size_t i = 0; i < TYPES; i++) parameters[i] = values[i][0];
    const char *text = "count = ? AND price = ? AND sold = ? AND title = ? AND seen = ? AND title NOT IN ?";
    annfile_filter *filter;
    uint64_t matches;
    OK(annfile_filter_new(text, parameters, TYPES, &filter));
    OK(annfile_filter_prepare(filter, index, &matches));
    CHECK(matches == 1);
    annfile_filter_free(filter);
    annfile_close(index);
}

// Checks the distance between two vectors, and returns the second.
static annfile_row *second_of(annfile_vectors two, const char *metric, double distance) {
    annfile_rows rows = {.vectors = two, .ids.numbers = (uint64_t[]){0, UINT64_MAX}};
    annfile_index *index;
    OK(annfile_build("two.ann", &rows, &(annfile_build_options){.metric = metric, .overwrite = true}, &index));
    annfile_info *info;
    OK(annfile_describe(index, &info));
    CHECK(info->element == two.element && info->id_type == ANNFILE_INTEGER);
    annfile_info_free(info);

    annfile_answers *answers;
    OK(annfile_search_batch(index, &two, 2, NULL, &answers));
    annfile_hit other = answers->queries[0].hits[1];
    CHECK(other.id.number == UINT64_MAX && other.distance == distance);
    annfile_answers_free(answers);
    annfile_row *row;
    OK(annfile_get(index, other.id, &row));
    annfile_close(index);
    return row;
}

static void dense_elements(void) {
    const struct {
        annfile_element element;
        const void *values;
        const char *metric;
        double distance;
        float second;
    } cases[] = {
        {ANNFILE_F16, (uint16_t[]){0, 0x3E00}, "l2", 1.5, 1.5f},
        {ANNFILE_BF16, (uint16_t[]){0, 0x3FC0}, "l2", 1.5, 1.5f},
        {ANNFILE_U8, (uint8_t[]){0, 255}, "l2", 255, 255},
        {ANNFILE_I8, (int8_t[]){127, -128}, "l2", 255, -128},
        {ANNFILE_U8, (uint8_t[]){0, 7}, "hamming", 3, 7},
        {ANNFILE_BIT, (bool[]){false, true}, "hamming", 1, 1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        annfile_vectors two = {.values = cases[i].values, .count = 2, .dim = 1, .element = cases[i].element};
        annfile_row *row = second_of(two, cases[i].metric, cases[i].distance);
        CHECK(row->value_count == 1 && row->vector[0] == cases[i].second);
        annfile_row_free(row);
    }
}

static void sparse_rows_and_sets(void) {
    annfile_vectors two = {(float[]){1, 4, 4}, 2, 1000, ANNFILE_SPARSE, (uint64_t[]){0, 1, 3}, (uint32_t[]){7, 7, 999}};
    annfile_row *row = second_of(two, "l2", 5);
    CHECK(row->value_count == 2 && row->indices[1] == 999 && row->vector[1] == 4);
    annfile_row_free(row);
    two.values = NULL;
    annfile_row_free(second_of(two, "jaccard", 0.5));
}

void test_rows(void) {
    text_ids_and_fields();
    dense_elements();
    sparse_rows_and_sets();
}

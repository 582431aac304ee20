#include "check.h"

void check(bool holds, const char *condition, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: failed: %s\nlast message: %s\n", file, line, condition, annfile_error_message());
        _Exit(1);
    }
}

annfile_rows points(const float *values, size_t count) {
    return (annfile_rows){.vectors = {.values = values, .count = count, .dim = 1}};
}

annfile_index *four_points(const char *path) {
    const float values[] = {0, 1, 2, 3};
    annfile_rows rows = points(values, 4);
    annfile_index *index;
    OK(annfile_build(path, &rows, NULL, &index));
    return index;
}

uint64_t rows_in(const annfile_index *index) {
    annfile_info *info;
    OK(annfile_describe(index, &info));
    uint64_t rows = info->rows;
    annfile_info_free(info);
    return rows;
}

int main(void) {
    CHECK(strcmp(annfile_error_message(), "") == 0 && strchr(annfile_version(), '.'));
    test_searches();
    test_rows();
    test_writes();
    test_refusals();
    puts("The C tests passed.");
}

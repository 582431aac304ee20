// What the tests share. They run in an empty folder, and the first failure ends the program.
#include <annfile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == ANNFILE_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(annfile_error_message(), words))
#define REFUSED(call, words) FAILS(call, ANNFILE_INVALID, words)

void check(bool holds, const char *condition, const char *file, int line);

// Rows of one dimension with these values.
annfile_rows points(const float *values, size_t count);
// Builds an index of the points 0, 1, 2 and 3, whose ids they also are.
annfile_index *four_points(const char *path);
uint64_t rows_in(const annfile_index *index);

void test_searches(void);
void test_rows(void);
void test_writes(void);
void test_refusals(void);

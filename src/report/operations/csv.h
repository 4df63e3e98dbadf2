/* Writes sampled operations as a table, for a spreadsheet or a data frame. */
#pragma once

#include "src/report/samples/scope.h"
#include "src/util/outbuf.h"

/* A header, and then a row for each operation. A value that a record lacks is an empty cell. */
void operations_write_csv(struct sample_scope *scope, struct outbuf *out);

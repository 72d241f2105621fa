/* Words the reasons for rejection. Each function returns one, in the database's encoding. */
#ifndef RANKING_REASON_H
#define RANKING_REASON_H

#include "common/decode/field.h"
#include "common/decode/scratch.h"

extern const char *reason_printf(Scratch *scratch, const char *format, ...)
	pg_attribute_printf(2, 3) pg_attribute_cold;
extern const char *reason_missing(Scratch *scratch, const Field *field) pg_attribute_cold;

/* The fault reads as in "is ...". If the value is itself a fault, that is named instead. */
extern const char *reason_about(Scratch *scratch, Found found, const char *fault) pg_attribute_cold;

#endif

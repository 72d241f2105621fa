/* Reads a value as a number. */
#ifndef RANKING_NUMBER_H
#define RANKING_NUMBER_H

#include "common/base/decimal.h"
#include "common/decode/value.h"

static inline Text
value_text(const Value *value)
{
	return (Text){value->text, (int) value->length};
}

/* The number that from 9 to 16 digits spell. */
static inline uint64
value_of_long_digits(const char *text, int length)
{
	return (uint64) value_of_digits(word_at(text), length - 8) * 100000000 +
	       value_of_digits(word_at(text + length - 8), 8);
}

/*
 * Like decimal_read, for a number or a string. The parser has checked an integer's digits already,
 * so a usual one is read a word at a time.
 */
static pg_attribute_always_inline bool
value_as_decimal(const Value *value, Decimal *decimal)
{
	int length = (int) value->length;

	if (value->kind != KIND_INTEGER || length > 16 || value->text[0] <= '0')
		return decimal_read(value_text(value), decimal);

	uint64 coefficient = length > 8 ? value_of_long_digits(value->text, length)
	                                : value_of_digits(word_at(value->text), length);

	*decimal = (Decimal){.coefficient = coefficient, .digits = length, .text = value_text(value)};
	return true;
}

#endif

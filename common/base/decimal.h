/* Decimal numbers, read from their text and never rounded through a double. */
#ifndef RANKING_DECIMAL_H
#define RANKING_DECIMAL_H

#include "common/base/text.h"

/* The most characters in a number, and its largest exponent. Both are well within numeric's. */
#define MAX_NUMBER_SIZE 2000

/* coefficient * 10^exponent. The coefficient keeps the first 19 digits. */
typedef struct Decimal
{
	uint64 coefficient;
	int exponent;
	int digits; /* in the coefficient */
	bool negative;
	bool truncated; /* the text has more digits, and not only zeros */
	Text text;
} Decimal;

#define DECIMAL_ONE                                                                                \
	{                                                                                              \
		.coefficient = 1, .digits = 1, .text = { "1", 1 }                                          \
	}

/* Takes what JSON does, and also a plus sign, leading zeros, ".5", "5." and surrounding spaces. */
extern bool decimal_read(Text text, Decimal *decimal);

#define MILLIONTHS_SIZE 32

/* The result refers to text, which has room for MILLIONTHS_SIZE. */
extern Decimal decimal_of_millionths(int64 millionths, char *text);

/*
 * Writes the digits without leading and trailing zeros, and returns how many. There are at most
 * MAX_NUMBER_SIZE.
 */
extern int decimal_significant_digits(const Decimal *decimal, char *digits);

/* Writes the one spelling that equal numbers share, such as 42 for 42.0 and 4.2e1. */
extern Text decimal_plain(const Decimal *decimal, char *buffer);
extern Size decimal_plain_size(const Decimal *decimal); /* of the buffer that it needs */

/* For powers from 0 to 38. */
extern uint128 power_of_ten(int power);

static inline bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool
is_blank(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline Text
text_trim(Text text)
{
	while (text.length > 0 && is_blank(text.data[text.length - 1]))
		text.length--;
	while (text.length > 0 && is_blank(text.data[0]))
		text = (Text){text.data + 1, text.length - 1};
	return text;
}

#endif

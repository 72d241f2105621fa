/* The value of one line of an event, by the rule of its signal. */
#ifndef RANKING_LINE_VALUE_H
#define RANKING_LINE_VALUE_H

#include "common/base/decimal.h"
#include "common/decode/event.h"

/*
 * Sets a line's units, amount and value, or returns which limit is passed. money is the price of
 * one unit or the line's total, and NULL if it has neither.
 */
extern const char *line_measure(const Signal *signal, const Decimal *quantity, const Decimal *money,
                                bool is_total, Line *line);

/* The value of a line with these measures, which are within the limits. All are in millionths. */
extern int64 line_value_of(const Signal *signal, int64 units, int64 amount);

static inline bool
signal_needs_price(const Signal *signal)
{
	return signal->value == VALUE_AMOUNT || signal->value == VALUE_LOG_AMOUNT;
}

#endif

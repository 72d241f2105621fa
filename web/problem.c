/* Why a request could not be answered. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "web/problem.h"

/* Formats UTF-8 text. If it is too long, cuts it between characters. */
static void
format_within(char *text, size_t size, const char *format, va_list arguments)
{
	if ((size_t) vsnprintf(text, size, format, arguments) < size)
		return;

	size_t end = size - sizeof("...");

	while (end > 0 && (text[end] & 0xC0) == 0x80)
		end--;
	memcpy(text + end, "...", sizeof("..."));
}

bool
fail(Problem *problem, unsigned status, const char *format, ...)
{
	va_list arguments;

	problem->status = status;
	problem->hint[0] = '\0';
	va_start(arguments, format);
	format_within(problem->message, sizeof(problem->message), format, arguments);
	va_end(arguments);
	return false;
}

bool
hint(Problem *problem, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	format_within(problem->hint, sizeof(problem->hint), format, arguments);
	va_end(arguments);
	return false;
}

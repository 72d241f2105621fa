/* The names and lengths of periods. */
#include "postgres.h"

#include "datatype/timestamp.h"

#include "common/scoring/period.h"

static const char *const calendar_names[] = {"hour", "day", "week", "month"};

/* How the rolling periods of one kind are written: a number, and then a letter. */
typedef struct Spelling
{
	char letter;
	int step; /* the number is a multiple of this */
	int most;
} Spelling;

static const Spelling spellings[] = {[PERIOD_HOUR] = {'h', 1, 168},
                                     [PERIOD_DAY] = {'d', 1, 400},
                                     [PERIOD_MINUTES] = {'m', STEP_MINUTES, 180}};

const Period usual_periods[] = {PERIOD_HOUR,
                                PERIOD_DAY,
                                PERIOD_WEEK,
                                PERIOD_MONTH,
                                PERIOD_ROLLING(PERIOD_HOUR, 24),
                                PERIOD_ROLLING(PERIOD_DAY, 7),
                                PERIOD_ROLLING(PERIOD_DAY, 30)};

bool
period_is_usual(Period period)
{
	for (int i = 0; i < USUAL_PERIOD_COUNT; i++)
		if (usual_periods[i] == period)
			return true;
	return false;
}

int64
unit_length(Period unit)
{
	return unit == PERIOD_5M     ? STEP_MINUTES * USECS_PER_MINUTE
	       : unit == PERIOD_HOUR ? USECS_PER_HOUR
	                             : USECS_PER_DAY;
}

const char *
period_name(Period period)
{
	const Spelling *spelling = &spellings[period_kind(period)];

	if (!period_rolls(period))
		return calendar_names[period];
	return psprintf("%d%c", period_steps(period) * spelling->step, spelling->letter);
}

Period
period_named(const char *name)
{
	char *letter = NULL;
	long number = name[0] >= '1' && name[0] <= '9' ? strtol(name, &letter, 10) : 0;

	for (Period period = 0; period < (Period) lengthof(calendar_names); period++)
		if (strcmp(name, calendar_names[period]) == 0)
			return period;
	for (Period kind = 0; number > 0 && kind < (Period) lengthof(spellings); kind++)
	{
		const Spelling *spelling = &spellings[kind];

		if (number <= spelling->most && letter[0] == spelling->letter && letter[1] == '\0' &&
		    number % spelling->step == 0)
			return PERIOD_ROLLING(kind, (int) number / spelling->step);
	}

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown period \"%s\"", name),
	        errhint("The periods are hour, day, week and month, and the rolling ones: "
	                "5m to 180m in steps of five, 1h to 168h, and 1d to 400d."));
}

/*
 * Keeps a sheet for each published window.
 *
 * A new sheet is loaded from a list of the chunks that were stored when it was made, a few at a
 * time, while counting goes on. Chunks committed since are added to it as they are to every other
 * sheet.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/storage/standings.h"
#include "common/storage/tree.h"
#include "worker/publish/publisher.h"
#include "worker/scoreboard.h"
#include "worker/worker.h"

#define WARM_UP (10 * USECS_PER_MINUTE)
#define MAX_SHEETS (3 * PERIOD_COUNT)
#define LOAD_STEP_MS 10
#define SPARE_ITEMS 1000000

/* The chunks of one stored window that the new sheets still lack. */
typedef struct Load
{
	Window stored;
	List *chunks;
	int done;
} Load;

ItemTable ScoreboardItems;

static List *sheets;
static List *loads;
static MemoryContext load_context;
static TimestampTz last_turn = DT_NOEND;
static TimestampTz next_turn = DT_NOBEGIN;

void
scoreboard_init(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	items_init(&ScoreboardItems, sizeof(uint32));
	load_context = AllocSetContextCreate(TopMemoryContext, "ranking load", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(caller);
}

List *
scoreboard_sheets(void)
{
	return sheets;
}

static bool
same_window(Window a, Window b)
{
	return a.period == b.period && a.start == b.start;
}

/* The index of the term that a stored window has in a sheet, or -1. */
static int
term_of(const Sheet *sheet, Window stored)
{
	for (int i = 0; i < sheet->formula.count; i++)
		if (same_window(sheet->formula.terms[i].stored, stored))
			return i;
	return -1;
}

/* Appends the shares that a stored window has in the sheets, or in the new ones only. */
static void
add_shares(Scoring *scoring, Window stored, bool new_only)
{
	ListCell *cell;

	foreach (cell, sheets)
	{
		Sheet *sheet = lfirst(cell);
		int index = term_of(sheet, stored);

		if (index < 0 || (new_only && sheet->loaded))
			continue;

		const Term *term = &sheet->formula.terms[index];

		if (term->leaders_only)
			sheet->leaders_are_stale[index] = true;
		else
			scoring->shares[scoring->share_count++] =
				(Share){&sheet->column, term->factor, term->carried};
	}
}

void
scoreboard_add(const Window *windows, int count, Text chunk)
{
	Share shares[MAX_SHEETS];
	Scoring scoring = {MyWorker->board, &ScoreboardItems, shares, 0};

	for (int i = 0; i < count; i++)
		add_shares(&scoring, windows[i], false);
	if (scoring.share_count > 0)
		score_chunk(chunk, &scoring);
}

void
scoreboard_touch(uint32 item)
{
	ListCell *cell;

	foreach (cell, sheets)
	{
		Sheet *sheet = lfirst(cell);

		if (sheet->column.tracks_changes)
			column_note_change(&sheet->column, item);
	}
}

static void
replace_leaders(Sheet *sheet, int index, Text leaders)
{
	Share share = {&sheet->column, -sheet->formula.terms[index].factor, true};
	Scoring scoring = {MyWorker->board, &ScoreboardItems, &share, 1};
	Text *kept = &sheet->leaders[index];

	if (kept->data != NULL)
	{
		score_chunk(*kept, &scoring);
		pfree((char *) kept->data);
	}
	share.factor = -share.factor;
	score_chunk(leaders, &scoring);
	kept->data =
		memcpy(MemoryContextAlloc(sheet->context, leaders.length), leaders.data, leaders.length);
	kept->length = leaders.length;
	sheet->leaders_are_stale[index] = false;
}

static const Term *
first_stale_term(void)
{
	ListCell *cell;

	foreach (cell, sheets)
	{
		const Sheet *sheet = lfirst(cell);

		for (int i = 0; i < sheet->formula.count; i++)
			if (sheet->leaders_are_stale[i])
				return &sheet->formula.terms[i];
	}
	return NULL;
}

bool
scoreboard_leaders_are_stale(void)
{
	return MyWorker->board->carry_top > 0 && first_stale_term() != NULL;
}

static void
choose_leaders(void)
{
	const Term *term;
	ListCell *cell;

	while ((term = first_stale_term()) != NULL)
	{
		Text leaders = leaders_chunk(MyWorker->board, tree_find(MyWorker->board, term->stored));

		foreach (cell, sheets)
		{
			Sheet *sheet = lfirst(cell);
			int index = term_of(sheet, term->stored);

			if (index >= 0 && sheet->leaders_are_stale[index])
				replace_leaders(sheet, index, leaders);
		}
	}
}

void
scoreboard_choose_leaders(void)
{
	transaction_begin_reading(MyWorker);
	choose_leaders();
	transaction_commit(MyWorker);
}

bool
scoreboard_is_loading(void)
{
	return loads != NIL;
}

static void
finish_loading(void)
{
	ListCell *cell;

	MemoryContextReset(load_context);
	choose_leaders();
	foreach (cell, sheets)
		((Sheet *) lfirst(cell))->loaded = true;
}

void
scoreboard_load_some(void)
{
	int64 until = clock_ms() + LOAD_STEP_MS;

	while (loads != NIL && clock_ms() < until)
	{
		Load *load = llast(loads);
		Share shares[MAX_SHEETS];
		Scoring scoring = {MyWorker->board, &ScoreboardItems, shares, 0};

		if (load->done < list_length(load->chunks))
			add_shares(&scoring, load->stored, true);
		if (scoring.share_count > 0)
			tree_visit(list_nth(load->chunks, load->done++), score_chunk, &scoring);
		else
			loads = list_delete_last(loads);
	}
	if (loads == NIL)
		finish_loading();
}

static void
plan_load(Window stored)
{
	ListCell *cell;

	foreach (cell, loads)
		if (same_window(((Load *) lfirst(cell))->stored, stored))
			return;

	MemoryContext caller = MemoryContextSwitchTo(load_context);
	Load *load = palloc(sizeof(Load));

	*load = (Load){stored, tree_list(tree_find(MyWorker->board, stored))};
	loads = lappend(loads, load);
	MemoryContextSwitchTo(caller);
}

static Sheet *
add_sheet(Window window)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "ranking sheet", ALLOCSET_DEFAULT_SIZES);
	Sheet *sheet = MemoryContextAllocZero(context, sizeof(Sheet));

	sheet->context = sheet->column.context = context;
	sheet->window = window;
	formula_for(MyWorker->board, window, &sheet->formula);
	for (int i = 0; i < sheet->formula.count; i++)
		plan_load(sheet->formula.terms[i].stored);
	return sheet;
}

/* Moves the window's sheet from the old list to the new, making it if there is none. */
static void
keep_sheet(List **old, Window window, bool upcoming)
{
	Sheet *sheet = NULL;
	ListCell *cell;

	foreach (cell, *old)
		if (same_window(((Sheet *) lfirst(cell))->window, window))
			sheet = lfirst(cell);
	*old = list_delete_ptr(*old, sheet);
	if (sheet == NULL)
		sheet = add_sheet(window);
	sheet->upcoming = upcoming;

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	sheets = lappend(sheets, sheet);
	MemoryContextSwitchTo(caller);
}

static void
turn_period(List **old, Period period, TimestampTz now)
{
	Window current = window_at(MyWorker->board->zone, period, now);
	bool warming = now >= current.end - WARM_UP;

	keep_sheet(old, current, false);
	if (!period_rolls(period))
		keep_sheet(old, window_before(MyWorker->board->zone, current), false);
	if (warming)
		keep_sheet(old, window_after(MyWorker->board->zone, current), true);
	next_turn = Min(next_turn, warming ? current.end : current.end - WARM_UP);
}

static bool
item_is_in_use(uint32 item)
{
	ListCell *cell;
	double score;

	foreach (cell, sheets)
	{
		const Column *column = &((Sheet *) lfirst(cell))->column;

		if (item < column->capacity && cell_ranks(&column->cells[item], &score))
			return true;
	}
	return *(uint32 *) items_value(&ScoreboardItems, item) != 0;
}

/* Items are never taken out of the table. Once most are of the past, a new worker leaves them. */
static void
shed_unused_items(void)
{
	static uint64 last_in_use;

	if (ScoreboardItems.count < SPARE_ITEMS + 2 * last_in_use)
		return;

	last_in_use = 0;
	for (uint32 item = 0; item < ScoreboardItems.count; item++)
		last_in_use += item_is_in_use(item);
	if (ScoreboardItems.count >= SPARE_ITEMS + 2 * last_in_use)
		worker_restart(MyWorker);
}

void
scoreboard_turn(void)
{
	List *old = sheets;
	ListCell *cell;

	if (sheets != NIL)
		shed_unused_items();
	sheets = NIL;
	last_turn = clock_now();
	next_turn = DT_NOEND;
	for (int period = 0; period < PERIOD_COUNT; period++)
		if (board_is_live(MyWorker->board, period))
			turn_period(&old, period, last_turn);

	foreach (cell, old)
	{
		Sheet *sheet = lfirst(cell);

		publisher_drop(sheet);
		MemoryContextDelete(sheet->context);
	}
	list_free(old);
	publisher_note_turn();
}

TimestampTz
scoreboard_next_turn(void)
{
	return next_turn;
}

bool
scoreboard_must_turn(void)
{
	TimestampTz now = clock_now();

	return now >= next_turn || now < last_turn;
}

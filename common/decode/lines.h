/* Reads the lines of an event. */
#ifndef RANKING_LINES_H
#define RANKING_LINES_H

#include "common/decode/event.h"
#include "common/decode/mapping.h"

/*
 * For the event whose row is in hand, once its signal, order and row are set. Returns NULL, or why
 * it does not count. The outcome is changed only if the event is to be ignored.
 */
extern const char *lines_read(FieldReader *reader, const Mapping *mapping, Event *event);

#endif

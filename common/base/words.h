/* Reads text eight bytes at a time. This header is shared with C++. */
#ifndef RANKING_WORDS_H
#define RANKING_WORDS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Eight bytes as a word. The first is the lowest, on any machine. */
static inline uint64_t
word_at(const char *text)
{
	uint64_t word;

	memcpy(&word, text, sizeof(word));
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	word = __builtin_bswap64(word);
#endif
	return word;
}

/* Ones in the bytes of a word that a text of this length fills. */
static inline uint64_t
word_mask(size_t length)
{
	static const uint64_t masks[] = {0,          0xff,         0xffff,         0xffffff,
	                                 0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
	                                 UINT64_MAX};

	return masks[length < sizeof(uint64_t) ? length : sizeof(uint64_t)];
}

/*
 * The start of a text, with zeros past its end. Eight bytes must be readable, however short it is.
 */
static inline uint64_t
first_word(const char *text, size_t length)
{
	return word_at(text) & word_mask(length);
}

/* A hash, of so many bits, of a text's first word and its length. */
static inline uint32_t
hash_word(uint64_t word, size_t length, int bits)
{
	return (uint32_t) (((word + length) * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - bits));
}

/*
 * Counts the digits that a word begins with. Any other byte has its top bit set either by taking
 * '0' from it, or by adding as much as turns '9' into 0x7f.
 */
static inline int
leading_digits(uint64_t word)
{
	uint64_t others = ((word - EACH_BYTE('0')) | (word + EACH_BYTE(0x7f - '9'))) & EACH_BYTE(0x80);

	return others == 0 ? 8 : __builtin_ctzll(others) / 8;
}

/* The number that the first digits of a word spell, for counts from 1 to 8. */
static inline uint32_t
value_of_digits(uint64_t word, int count)
{
	word = (word & EACH_BYTE(0x0f)) << (64 - 8 * count);

	/* Each line joins neighbours: digits into pairs, pairs into fours, and fours into the whole. */
	word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
	word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
	return (uint32_t) (word * 10000 + (word >> 32));
}

#endif

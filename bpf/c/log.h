// Writes records for aya-log 0.3: a size, then fields of a tag, a length and bytes.
#pragma once
#include "bpf.h"

RING(AYA_LOGS, 64 << 10);

enum { WARN = 2, DEBUG = 4 };
enum { TAG_TARGET, TAG_LEVEL, TAG_MODULE, TAG_FILE, TAG_LINE, TAG_ARGUMENTS };
enum { TAG_U32 = 8, TAG_STRING = 20 };

#define FIELD(Type, count)           \
    struct __attribute__((packed)) { \
        u8 tag;                      \
        u16 length;                  \
        Type value[count];           \
    }
#define TEXT_FIELD(text) FIELD(char, sizeof(text) - 1)
#define TEXT(tag, text) {tag, sizeof(text) - 1, text}
#define CRATE "selftest_bpf"

// Logs a literal text followed by a number.
#define LOG(severity, text, number)                                              \
    do {                                                                         \
        static const struct __attribute__((packed)) record {                     \
            u16 size;                                                            \
            TEXT_FIELD(CRATE) target, module;                                    \
            TEXT_FIELD(__FILE_NAME__) file;                                      \
            FIELD(u8, 1) level;                                                  \
            FIELD(u32, 1) line, arguments;                                       \
            TEXT_FIELD(text) first;                                              \
            FIELD(u32, 1) second;                                                \
        } blank = {                                                              \
            sizeof(struct record),           TEXT(TAG_TARGET, CRATE),            \
            TEXT(TAG_MODULE, CRATE),         TEXT(TAG_FILE, __FILE_NAME__),      \
            {TAG_LEVEL, 1, {severity}},      {TAG_LINE, 4, {__LINE__}},          \
            {TAG_ARGUMENTS, 4, {2}},         TEXT(TAG_STRING, text),             \
            {TAG_U32, 4, {0}},                                                   \
        };                                                                       \
        struct record *record = ringbuf_reserve(&AYA_LOGS, sizeof blank, 0);     \
        if (record) {                                                            \
            probe_read_kernel(record, sizeof blank, &blank);                     \
            record->second.value[0] = number;                                    \
            ringbuf_submit(record, NO_WAKEUP);                                   \
        }                                                                        \
    } while (0)

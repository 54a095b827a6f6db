/* The sizes of the maps, and of the arrays in their entries. */
#pragma once

enum {
    SHORT_NAME = 32, /* every kernel keeps a name shorter than this inside its dentry */
    MAX_SANDBOXES = 2048,
    MAX_SCOPES = 32,
    MAX_CONTAINERS = 1024,
    FIRST_CONTAINER_SLOT = MAX_SANDBOXES + MAX_SCOPES, /* the scopes' slots lie between */
    MAX_SLOTS = FIRST_CONTAINER_SLOT + MAX_CONTAINERS,
    POOLED_RINGS = 8,                      /* the first slots keep their ring between sandboxes */
    MAX_LAYERS = 40,                       /* policies that apply to one task */
    MAX_NESTING = MAX_LAYERS - MAX_SCOPES, /* sandboxes inside one another */
    MAX_DEPTH = 2112,                      /* levels between a file and the anchor above it */
    MAX_ANCHORS = 96,
    MAX_INHERITED = 40, /* the standard streams and the descriptors of --keep-fd */
    ANCHOR_INDEX_BITS = 10,
    NAME_FILTER_BITS = 10,
    AFFIX_FILTER_BITS = 10,
    SCRATCH_TRIES = 4,   /* a hook tries its processor's scratch buffer, then the next ones */
    OWNED_QUOTA = 32768, /* records that one sandbox may have in the `owned` map */
    EVENT_TEXT_SIZE = 4352,
};

/* Entries that all sandboxes together may hold. Each map keeps as many again for the scopes. */
enum {
    PLAN_TABLES = 4, /* the number of values in enum plan_table */
    NODE_ROOM = 1 << 18,
    PATTERN_ROOM = 1 << 15,
    ADDRESS_ROOM = 1 << 16,
};

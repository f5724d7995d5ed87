/* Every number of the storage ABI, under the rules of pins.h. */
#pragma once

#include "cairn/storage.h"

/* The header above comes first, to show that it needs no other. */
#include "pin_macros.h"

// NOLINTBEGIN(bugprone-sizeof-expression, misc-redundant-expression)
NUMBER(CAIRN_STORAGE_ABI_MAJOR, 1);
NUMBER(CAIRN_STORAGE_ABI_MINOR, 0);
NUMBER(CAIRN_CONFLICT, 7);

FIXED(cairn_object, 256);
FIELD(cairn_object, bytes, 0, 8);
FIELD(cairn_object, version, 8, 248);

GROWING(cairn_listing, 40, add);
FIELD(cairn_listing, size, 0, 4);
FIELD(cairn_listing, recursive, 4, 4);
FIELD(cairn_listing, prefix, 8, 8);
FIELD(cairn_listing, wanted, 16, 8);
FIELD(cairn_listing, context, 24, 8);
FIELD(cairn_listing, add, 32, 8);

GROWING(cairn_storage, 136, extension);
FIELD(cairn_storage, size, 0, 4);
FIELD(cairn_storage, abi_major, 4, 2);
FIELD(cairn_storage, abi_minor, 6, 2);
FIELD(cairn_storage, scheme, 8, 8);
FIELD(cairn_storage, version, 16, 8);
FIELD(cairn_storage, description, 24, 8);
FIELD(cairn_storage, connect, 32, 8);
FIELD(cairn_storage, disconnect, 40, 8);
FIELD(cairn_storage, read, 48, 8);
FIELD(cairn_storage, list, 56, 8);
FIELD(cairn_storage, put, 64, 8);
FIELD(cairn_storage, remove, 72, 8);
FIELD(cairn_storage, open_upload, 80, 8);
FIELD(cairn_storage, append, 88, 8);
FIELD(cairn_storage, finish_upload, 96, 8);
FIELD(cairn_storage, close_upload, 104, 8);
FIELD(cairn_storage, abort_uploads, 112, 8);
FIELD(cairn_storage, copy, 120, 8);
FIELD(cairn_storage, extension, 128, 8);
// NOLINTEND(bugprone-sizeof-expression, misc-redundant-expression)

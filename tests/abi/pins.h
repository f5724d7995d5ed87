/* Every number of the ABI on a 64-bit machine, checked by the compiler. A line here never changes, but for the minor
 * version and the size and last field of a struct that has grown. */
#pragma once

#include "cairn/extensions.h"

/* The header above comes first, to show that it needs no other. */
#include "pin_macros.h"

// NOLINTBEGIN(bugprone-sizeof-expression, misc-redundant-expression)
NUMBER(CAIRN_ABI_MAJOR, 1);
NUMBER(CAIRN_ABI_MINOR, 3);
NUMBER(CAIRN_OK, 0);
NUMBER(CAIRN_FAILED, 1);
NUMBER(CAIRN_INVALID, 2);
NUMBER(CAIRN_DAMAGED, 3);
NUMBER(CAIRN_IO_ERROR, 4);
NUMBER(CAIRN_CANCELLED, 5);
NUMBER(CAIRN_NOT_FOUND, 6);
NUMBER(CAIRN_INT, 0);
NUMBER(CAIRN_UINT, 1);
NUMBER(CAIRN_FLOAT, 2);
NUMBER(CAIRN_BFLOAT, 4);
NUMBER(CAIRN_COMPLEX, 5);
NUMBER(CAIRN_BOOL, 6);
NUMBER(CAIRN_FLOAT8_E4M3FN, 10);
NUMBER(CAIRN_FLOAT8_E5M2, 12);
NUMBER(CAIRN_FLOAT8_E4M3FNUZ, 11);
NUMBER(CAIRN_FLOAT8_E5M2FNUZ, 13);
NUMBER(CAIRN_FLOAT8_E8M0FNU, 14);
NUMBER(CAIRN_FLOAT6_E2M3FN, 15);
NUMBER(CAIRN_FLOAT6_E3M2FN, 16);
NUMBER(CAIRN_FLOAT4_E2M1FN, 17);
NUMBER(CAIRN_ROLE_WEIGHT, 0);
NUMBER(CAIRN_ROLE_BUFFER, 1);
NUMBER(CAIRN_ROLE_MASTER, 2);
NUMBER(CAIRN_ROLE_SLOT, 3);
NUMBER(CAIRN_ROLE_OTHER, 4);
NUMBER(CAIRN_NO_TENSOR, 0xffffffffffffffff);
NUMBER(CAIRN_LOG_DEBUG, 0);
NUMBER(CAIRN_LOG_INFO, 1);
NUMBER(CAIRN_LOG_WARNING, 2);
NUMBER(CAIRN_OPTION_FLAG, 0);
NUMBER(CAIRN_OPTION_INTEGER, 1);
NUMBER(CAIRN_OPTION_NUMBER, 2);
NUMBER(CAIRN_OPTION_TEXT, 3);
NUMBER(CAIRN_OPTION_SIZE, 4);
NUMBER(CAIRN_READABLE, 1);
NUMBER(CAIRN_RESUMABLE, 2);
TEXT(CAIRN_EXTENSION_UNPACK, "cairn.unpack/1");
TEXT(CAIRN_EXTENSION_DELTA, "cairn.delta/1");
NUMBER(CAIRN_BASE_NONE, 0);
NUMBER(CAIRN_BASE_FOLDER, 1);
NUMBER(CAIRN_BASE_LAST_FULL, 2);
TEXT(CAIRN_EXTENSION_ATTACHMENTS, "cairn.attachments/1");
TEXT(CAIRN_EXTENSION_FOREIGN, "cairn.foreign/1");
TEXT(CAIRN_EXTENSION_BASES, "cairn.bases/1");
TEXT(CAIRN_EXTENSION_FOLDERS, "cairn.folders/1");

FIXED(cairn_message, 1024);
FIELD(cairn_message, text, 0, 1024);

FIXED(cairn_dtype, 4);
FIELD(cairn_dtype, code, 0, 2);
FIELD(cairn_dtype, bits, 2, 2);

FIXED(cairn_slice, 32);
FIELD(cairn_slice, offset, 0, 8);
FIELD(cairn_slice, extent, 8, 8);
FIELD(cairn_slice, begin, 16, 8);
FIELD(cairn_slice, end, 24, 8);

FIXED(cairn_ranks, 16);
FIELD(cairn_ranks, ranks, 0, 8);
FIELD(cairn_ranks, count, 8, 4);
FIELD(cairn_ranks, id, 12, 4);

GROWING(cairn_part, 56, replicas);
FIELD(cairn_part, size, 0, 4);
FIELD(cairn_part, slice, 8, 32);
FIELD(cairn_part, replicas, 40, 16);

NUMBER(CAIRN_TENSOR_FROZEN, 1);
GROWING(cairn_tensor, 96, flags);
FIELD(cairn_tensor, size, 0, 4);
FIELD(cairn_tensor, role, 4, 4);
FIELD(cairn_tensor, model, 8, 8);
FIELD(cairn_tensor, name, 16, 8);
FIELD(cairn_tensor, slot, 24, 8);
FIELD(cairn_tensor, key, 32, 8);
FIELD(cairn_tensor, dtype, 40, 4);
FIELD(cairn_tensor, dimensions, 44, 4);
FIELD(cairn_tensor, shape, 48, 8);
FIELD(cairn_tensor, tied_to, 56, 8);
FIELD(cairn_tensor, holders, 64, 16);
FIELD(cairn_tensor, held, 80, 8);
FIELD(cairn_tensor, flags, 88, 8);

FIXED(cairn_coordinates, 16);
FIELD(cairn_coordinates, data, 0, 4);
FIELD(cairn_coordinates, tensor, 4, 4);
FIELD(cairn_coordinates, pipeline, 8, 4);
FIELD(cairn_coordinates, sharding, 12, 4);

GROWING(cairn_catalog, 48, parts);
FIELD(cairn_catalog, size, 0, 4);
FIELD(cairn_catalog, world_size, 4, 4);
FIELD(cairn_catalog, coordinates, 8, 8);
FIELD(cairn_catalog, tensor_count, 16, 8);
FIELD(cairn_catalog, tensors, 24, 8);
FIELD(cairn_catalog, context, 32, 8);
FIELD(cairn_catalog, parts, 40, 8);

FIXED(cairn_run, 24);
FIELD(cairn_run, first, 0, 8);
FIELD(cairn_run, second, 8, 8);
FIELD(cairn_run, count, 16, 8);

GROWING(cairn_host, 40, extension);
FIELD(cairn_host, size, 0, 4);
FIELD(cairn_host, threads, 4, 4);
FIELD(cairn_host, log, 8, 8);
FIELD(cairn_host, parallel_for, 16, 8);
FIELD(cairn_host, shared_runs, 24, 8);
FIELD(cairn_host, extension, 32, 8);

GROWING(cairn_sink, 40, close);
FIELD(cairn_sink, size, 0, 4);
FIELD(cairn_sink, context, 8, 8);
FIELD(cairn_sink, create, 16, 8);
FIELD(cairn_sink, append, 24, 8);
FIELD(cairn_sink, close, 32, 8);

FIXED(cairn_range, 24);
FIELD(cairn_range, offset, 0, 8);
FIELD(cairn_range, count, 8, 8);
FIELD(cairn_range, destination, 16, 8);

GROWING(cairn_source, 64, part);
FIELD(cairn_source, size, 0, 4);
FIELD(cairn_source, path, 8, 8);
FIELD(cairn_source, context, 16, 8);
FIELD(cairn_source, file_size, 24, 8);
FIELD(cairn_source, read, 32, 8);
FIELD(cairn_source, list, 40, 8);
FIELD(cairn_source, file, 48, 8);
FIELD(cairn_source, part, 56, 8);

GROWING(cairn_attachment, 40, count);
FIELD(cairn_attachment, size, 0, 4);
FIELD(cairn_attachment, model, 8, 8);
FIELD(cairn_attachment, name, 16, 8);
FIELD(cairn_attachment, data, 24, 8);
FIELD(cairn_attachment, count, 32, 8);

GROWING(cairn_item, 56, label);
FIELD(cairn_item, size, 0, 4);
FIELD(cairn_item, dtype, 4, 4);
FIELD(cairn_item, tensor, 8, 8);
FIELD(cairn_item, slice, 16, 32);
FIELD(cairn_item, label, 48, 8);

GROWING(cairn_plan, 32, add);
FIELD(cairn_plan, size, 0, 4);
FIELD(cairn_plan, rank, 4, 4);
FIELD(cairn_plan, catalog, 8, 8);
FIELD(cairn_plan, context, 16, 8);
FIELD(cairn_plan, add, 24, 8);

GROWING(cairn_save, 72, set_result);
FIELD(cairn_save, size, 0, 4);
FIELD(cairn_save, rank, 4, 4);
FIELD(cairn_save, catalog, 8, 8);
FIELD(cairn_save, item_count, 16, 8);
FIELD(cairn_save, items, 24, 8);
FIELD(cairn_save, sink, 32, 8);
FIELD(cairn_save, context, 40, 8);
FIELD(cairn_save, acquire, 48, 8);
FIELD(cairn_save, release, 56, 8);
FIELD(cairn_save, set_result, 64, 8);

FIXED(cairn_bytes, 16);
FIELD(cairn_bytes, data, 0, 8);
FIELD(cairn_bytes, count, 8, 8);

GROWING(cairn_finalize, 48, attachments);
FIELD(cairn_finalize, size, 0, 4);
FIELD(cairn_finalize, catalog, 8, 8);
FIELD(cairn_finalize, results, 16, 8);
FIELD(cairn_finalize, sink, 24, 8);
FIELD(cairn_finalize, attachment_count, 32, 8);
FIELD(cairn_finalize, attachments, 40, 8);

GROWING(cairn_open, 48, add_attachment);
FIELD(cairn_open, size, 0, 4);
FIELD(cairn_open, source, 8, 8);
FIELD(cairn_open, catalog, 16, 8);
FIELD(cairn_open, context, 24, 8);
FIELD(cairn_open, add_tensor, 32, 8);
FIELD(cairn_open, add_attachment, 40, 8);

GROWING(cairn_request, 56, destination);
FIELD(cairn_request, size, 0, 4);
FIELD(cairn_request, tensor, 8, 8);
FIELD(cairn_request, slice, 16, 32);
FIELD(cairn_request, destination, 48, 8);

GROWING(cairn_option, 56, maximum);
FIELD(cairn_option, size, 0, 4);
FIELD(cairn_option, type, 4, 4);
FIELD(cairn_option, name, 8, 8);
FIELD(cairn_option, default_value, 16, 8);
FIELD(cairn_option, help, 24, 8);
FIELD(cairn_option, choices, 32, 8);
FIELD(cairn_option, minimum, 40, 8);
FIELD(cairn_option, maximum, 48, 8);

GROWING(cairn_value, 32, text);
FIELD(cairn_value, size, 0, 4);
FIELD(cairn_value, integer, 8, 8);
FIELD(cairn_value, number, 16, 8);
FIELD(cairn_value, text, 24, 8);

GROWING(cairn_plugin, 128, extension);
FIELD(cairn_plugin, size, 0, 4);
FIELD(cairn_plugin, abi_major, 4, 2);
FIELD(cairn_plugin, abi_minor, 6, 2);
FIELD(cairn_plugin, name, 8, 8);
FIELD(cairn_plugin, version, 16, 8);
FIELD(cairn_plugin, description, 24, 8);
FIELD(cairn_plugin, capabilities, 32, 4);
FIELD(cairn_plugin, option_count, 36, 4);
FIELD(cairn_plugin, options, 40, 8);
FIELD(cairn_plugin, create, 48, 8);
FIELD(cairn_plugin, destroy, 56, 8);
FIELD(cairn_plugin, plan, 64, 8);
FIELD(cairn_plugin, save, 72, 8);
FIELD(cairn_plugin, finalize, 80, 8);
FIELD(cairn_plugin, probe, 88, 8);
FIELD(cairn_plugin, open, 96, 8);
FIELD(cairn_plugin, read, 104, 8);
FIELD(cairn_plugin, close, 112, 8);
FIELD(cairn_plugin, extension, 120, 8);

GROWING(cairn_unpack, 16, unpack);
FIELD(cairn_unpack, size, 0, 4);
FIELD(cairn_unpack, unpack, 8, 8);

GROWING(cairn_base_choice, 24, full_every);
FIELD(cairn_base_choice, size, 0, 4);
FIELD(cairn_base_choice, kind, 4, 4);
FIELD(cairn_base_choice, folder, 8, 8);
FIELD(cairn_base_choice, full_every, 16, 8);

GROWING(cairn_delta, 16, choose_base);
FIELD(cairn_delta, size, 0, 4);
FIELD(cairn_delta, choose_base, 8, 8);

GROWING(cairn_attachments, 24, embedded);
FIELD(cairn_attachments, size, 0, 4);
FIELD(cairn_attachments, nested, 4, 4);
FIELD(cairn_attachments, preview, 8, 8);
FIELD(cairn_attachments, embedded, 16, 8);

GROWING(cairn_foreign, 32, finish_checks);
FIELD(cairn_foreign, size, 0, 4);
FIELD(cairn_foreign, contents, 8, 8);
FIELD(cairn_foreign, defer_checks, 16, 8);
FIELD(cairn_foreign, finish_checks, 24, 8);

GROWING(cairn_base_request, 64, destination);
FIELD(cairn_base_request, size, 0, 4);
FIELD(cairn_base_request, dtype, 4, 4);
FIELD(cairn_base_request, model, 8, 8);
FIELD(cairn_base_request, name, 16, 8);
FIELD(cairn_base_request, dimensions, 24, 4);
FIELD(cairn_base_request, shape, 32, 8);
FIELD(cairn_base_request, begin, 40, 8);
FIELD(cairn_base_request, end, 48, 8);
FIELD(cairn_base_request, destination, 56, 8);

GROWING(cairn_base, 32, read);
FIELD(cairn_base, size, 0, 4);
FIELD(cairn_base, context, 8, 8);
FIELD(cairn_base, has, 16, 8);
FIELD(cairn_base, read, 24, 8);

GROWING(cairn_bases, 24, of_source);
FIELD(cairn_bases, size, 0, 4);
FIELD(cairn_bases, of_save, 8, 8);
FIELD(cairn_bases, of_source, 16, 8);

GROWING(cairn_folders, 16, with_folder);
FIELD(cairn_folders, size, 0, 4);
FIELD(cairn_folders, with_folder, 8, 8);
// NOLINTEND(bugprone-sizeof-expression, misc-redundant-expression)

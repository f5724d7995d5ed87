// The files that the host itself puts in a resumable checkpoint, under "cairn/".
#pragma once

#include <optional>

#include "plugin/reader.h"
#include "state/local_state.h"
#include "store/folder_reader.h"
#include "store/folder_writer.h"

namespace cairn {

void write_rank_values(FolderWriter& folder, int rank, const Values& values);
/// Nothing for a rank that the checkpoint's run did not have.
std::optional<Values> read_rank_values(const FolderReader& folder, int rank);
/// Whether the file has the values of a rank other than this one.
bool is_other_ranks_file(const std::string& name, int rank);

/// Within the checkpoint.
std::string attachment_file(const Attachment& attachment);
void write_attachments(FolderWriter& folder, const std::vector<Attachment>& attachments);
std::vector<Reader::AttachmentFile> list_attachments(const FolderReader& folder);

}  // namespace cairn

// Which files go along with a file that a user has named.
#pragma once

#include "store/folder_reader.h"

namespace cairn {

/// A reader that sees a named file alone, unless the file is the weights of the model folder that it lies in.
FolderReader open_source(Store& store, const SourcePath& source, OutsideLinks links = OutsideLinks::model_files,
                         IsKnown is_known = {});

}  // namespace cairn

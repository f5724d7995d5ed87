// Which files go along with a file or a part that a user has named.
#pragma once

#include "store/folder_reader.h"

namespace cairn {

/// A reader that sees a named file alone, unless the file is the weights of the model folder that it lies in.
FolderReader open_source(Store& store, const SourcePath& source, OutsideLinks links = OutsideLinks::model_files,
                         IsKnown is_known = {});

/// The subfolder that the part names, as in a diffusers pipeline. Otherwise the source as it is.
SourcePath enter_part(Store& store, const SourcePath& source);

}  // namespace cairn

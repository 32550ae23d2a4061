/* Arrays. Their bytes are those of their elements: the driver does not tell what it adds. */
#include "hooks/handlers.h"

#include "hooks/alloc.h"

static size_t element_bits(CUarray_format format, unsigned channels)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
    case CU_AD_FORMAT_UNORM_INT8X1 ... CU_AD_FORMAT_UNORM_INT8X4:
    case CU_AD_FORMAT_SNORM_INT8X1 ... CU_AD_FORMAT_SNORM_INT8X4:
        return 8 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1 ... CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1 ... CU_AD_FORMAT_SNORM_INT16X4:
        return 16 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 32 * channels;
    case CU_AD_FORMAT_BC1_UNORM ... CU_AD_FORMAT_BC1_UNORM_SRGB:
    case CU_AD_FORMAT_BC4_UNORM ... CU_AD_FORMAT_BC4_SNORM:
        return 4;
    case CU_AD_FORMAT_BC2_UNORM ... CU_AD_FORMAT_BC3_UNORM_SRGB:
    case CU_AD_FORMAT_BC5_UNORM ... CU_AD_FORMAT_BC7_UNORM_SRGB:
        return 8;
    case CU_AD_FORMAT_NV12:
        return 12;
    case CU_AD_FORMAT_NV16:
    case CU_AD_FORMAT_YUY2:
        return 16;
    case CU_AD_FORMAT_P010:
    case CU_AD_FORMAT_P016:
    case CU_AD_FORMAT_Y444_PLANAR8:
    case CU_AD_FORMAT_YUV444_8bit_SemiPlanar:
        return 24;
    case CU_AD_FORMAT_Y444_PLANAR10:
    case CU_AD_FORMAT_YUV444_16bit_SemiPlanar:
        return 48;
    case CU_AD_FORMAT_Y416:
        return 64;
    default:
        return 32;
    }
}

static size_t at_level(size_t extent, unsigned level)
{
    return extent >> level ? extent >> level : 1;
}

static void record_array(const struct call *call, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                         unsigned levels)
{
    bool layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    size_t elements = 0;
    for (unsigned level = 0; level < levels || !level; level++) {
        size_t plane = at_level(shape->Width, level) * at_level(shape->Height, level);
        elements += plane * at_level(shape->Depth, layers ? 0 : level);
        if (plane * (layers ? 1 : at_level(shape->Depth, level)) == 1)
            break;
    }
    /* These get their memory from cuMemCreate. */
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        elements = 0;
    alloc_record(call, CAPTURE_ARRAY, *(uint64_t *)call_pointer(call, 0),
                 elements * element_bits(shape->Format, shape->NumChannels) / 8);
}

CUresult on_array(const struct call *call)
{
    const CUDA_ARRAY_DESCRIPTOR *flat = call_pointer(call, 1);
    CUresult result = call_forward_retrying(call);
    if (result)
        return result;
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width,  flat->Height,      0,
                                     flat->Format, flat->NumChannels, 0};
    record_array(call, &shape, 1);
    return result;
}

CUresult on_array_3d(const struct call *call)
{
    CUresult result = call_forward_retrying(call);
    if (!result)
        record_array(call, call_pointer(call, 1),
                     call->hook->arg ? (unsigned)call_argument(call, call->hook->arg) : 1);
    return result;
}

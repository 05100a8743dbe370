#pragma once

// Moving 1 to 16 aligned bytes at once between memory and 32-bit words. Sizes and types are constants at
// every call, so the branches fold away and the words stay in registers.

#include "portable/shift.cl"
#include "portable/types.cl"

// TW_LOCAL qualifies a pointer into shared memory.
#ifdef TW_CUDA
#define TW_LOCAL
#else
#define TW_LOCAL __local
#endif

/// The widest access to `bytes` adjacent bytes.
#define CHUNK_BYTES(bytes) ((bytes) < 16 ? (bytes) : 16)

// Macros, because OpenCL C 1.2 has no pointer that serves both global and shared memory.
#define LOAD_CHUNK(space, bytes, address, words)                                            \
  if ((bytes) == 16) {                                                                      \
    const uint4 chunk = *(space const uint4*)(address);                                     \
    (words)[0] = chunk.x, (words)[1] = chunk.y, (words)[2] = chunk.z, (words)[3] = chunk.w; \
  } else if ((bytes) == 8) {                                                                \
    const uint2 chunk = *(space const uint2*)(address);                                     \
    (words)[0] = chunk.x, (words)[1] = chunk.y;                                             \
  } else if ((bytes) == 4) {                                                                \
    (words)[0] = *(space const u32*)(address);                                              \
  } else {                                                                                  \
    (words)[0] = (bytes) == 2 ? *(space const u16*)(address) : *(address);                  \
  }

#define STORE_CHUNK(space, bytes, address, words)                                           \
  if ((bytes) == 16) {                                                                      \
    uint4 chunk;                                                                            \
    chunk.x = (words)[0], chunk.y = (words)[1], chunk.z = (words)[2], chunk.w = (words)[3]; \
    *(space uint4*)(address) = chunk;                                                       \
  } else if ((bytes) == 8) {                                                                \
    uint2 chunk;                                                                            \
    chunk.x = (words)[0], chunk.y = (words)[1];                                             \
    *(space uint2*)(address) = chunk;                                                       \
  } else if ((bytes) == 4) {                                                                \
    *(space u32*)(address) = (words)[0];                                                    \
  } else if ((bytes) == 2) {                                                                \
    *(space u16*)(address) = (u16)(words)[0];                                               \
  } else {                                                                                  \
    *(address) = (u8)(words)[0];                                                            \
  }

/// `streaming` marks the bytes as the first to leave the caches.
TW_FUNCTION void load_chunk(int bytes, bool streaming, TW_GLOBAL const u8* address, u32* words) {
#ifdef TW_CUDA
  if (streaming && bytes == 16) {
    asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(address)
                 : "memory");
    return;
  }
#endif
  LOAD_CHUNK(TW_GLOBAL, bytes, address, words)
}

TW_FUNCTION void store_chunk(int bytes, bool streaming, TW_GLOBAL u8* address, const u32* words) {
#ifdef TW_CUDA
  if (streaming && bytes == 16) {
    asm volatile("st.global.cs.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"(words[0]), "r"(words[1]), "r"(words[2]),
                 "r"(words[3]), "l"(address)
                 : "memory");
    return;
  }
#endif
  STORE_CHUNK(TW_GLOBAL, bytes, address, words)
}

/// Allowed while the previous kernel still writes, since L2 is where writes become visible.
TW_FUNCTION void prefetch_to_l2(TW_GLOBAL const u8* address) {
#ifdef TW_CUDA
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

/// The element that starts `byte` bytes into `words`.
TW_FUNCTION real decode_at(int type, const u32* words, int byte) {
#ifdef TW_REAL_IS_F64
  if (type == TW_F64) return tw_double_from_bits((u64)words[byte / 4 + 1] << 32 | words[byte / 4]);
#endif
  return tw_decode(type, words[byte / 4] >> (byte % 4 * 8));
}

/// An f64 reaches a narrow type by way of f32. Rounding that step to an odd last bit keeps it from making a
/// tie, so the result is as if rounded once.
TW_FUNCTION real prepare_to_narrow(int type, real value) {
#ifdef TW_REAL_IS_F64
  const float rounded = (float)value;
  const u32 bits = tw_bits_from_float(rounded);
  if (TW_SIZE(type) < 4 && (rounded < value || rounded > value)) {
    return tw_float_from_bits((bits - (fabs(rounded) > fabs(value))) | 1);
  }
#endif
  return value;
}

/// Packs `count` elements into `words`, which start as zeros.
TW_FUNCTION void encode_all(int type, int count, const real* values, u32* words) {
  const int size = TW_SIZE(type);
#pragma unroll
  for (int e = 0; e < count; ++e) {
    if (size == 4) {
      words[e] = tw_bits_from_float((float)values[e]);
    } else if (size < 4 && e % 2 == 0) {
      const float second = e + 1 < count ? (float)values[e + 1] : 0.0f;
      words[e * size / 4] |= tw_encode_pair(type, (float)values[e], second) << (e * size % 4 * 8);
    }
#ifdef TW_REAL_IS_F64
    if (size == 8) {
      const u64 bits = tw_bits_from_double(values[e]);
      words[2 * e] = (u32)bits, words[2 * e + 1] = (u32)(bits >> 32);
    }
#endif
  }
}

-- Crops a BGR frame and normalises it into one slot of a batch, with LuaJIT's FFI alone.
local ffi = require("ffi")

-- A struct that starts with its size may stop after the last field that is needed.
ffi.cdef([[
typedef struct pt_tensor pt_tensor;
typedef struct { size_t size; int dtype; int32_t rank; const int64_t *shape; const char *layout; } spec;
typedef struct { int kind; int64_t start, stop, step; } index;
typedef struct {
  size_t size; const char *src_layout;
  const double *scale, *mean, *std; int64_t scale_count, mean_count, std_count;
} copy_options;
typedef struct { size_t size; int64_t num_allocs, bytes_in_use, peak_bytes_in_use; } stats;

const char *pt_error_message(void);
int pt_tensor_allocate(const spec *, const void *options, pt_tensor **out);
int pt_tensor_index(const pt_tensor *, int32_t count, const index *, pt_tensor **out);
int pt_tensor_copy(const pt_tensor *dst, const pt_tensor *src, const copy_options *);
void *pt_tensor_data(const pt_tensor *);
void pt_tensor_release(pt_tensor *);
int pt_memory_get_stats(const void *device, stats *out);
]])

local pt = ffi.load("pytensor")
local UINT8, FLOAT32 = 6, 11
local AT, SLICE = 0, 1

-- The collector does not see pointers inside C structs, so what they point to is kept here.
local anchored = {}

local function array(ctype, values)
  local made = ffi.new(ctype .. "[?]", #values, values)
  anchored[#anchored + 1] = made
  return made
end

local function check(status)
  if status ~= 0 then error(ffi.string(pt.pt_error_message()), 2) end
end

-- Calls a function that gives a tensor, and lets the collector own the reference.
local function make(call)
  local out = ffi.new("pt_tensor *[1]")
  check(call(out))
  return ffi.gc(out[0], pt.pt_tensor_release)
end

local function empty(dtype, shape, layout)
  local spec = ffi.new("spec", ffi.sizeof("spec"), dtype, #shape, array("int64_t", shape), layout)
  return make(function(out) return pt.pt_tensor_allocate(spec, nil, out) end)
end

local function view(tensor, indices)
  local parts = array("index", indices)
  return make(function(out) return pt.pt_tensor_index(tensor, #indices, parts, out) end)
end

local function normalise()
  local frame = empty(UINT8, { 480, 640, 3 }, "HWC")
  local pixels = ffi.cast("uint8_t (*)[640][3]", pt.pt_tensor_data(frame))
  for y = 0, 479 do
    for x = 0, 639 do
      for c = 0, 2 do pixels[y][x][c] = (x + 2 * y + 50 * c) % 256 end
    end
  end

  local batch = empty(FLOAT32, { 4, 3, 224, 224 }, "NCHW")
  local crop = view(frame, { { SLICE, 128, 352, 1 }, { SLICE, 208, 432, 1 }, { SLICE, -1, -4, -1 } })
  local slot = view(batch, { { AT, 2 } })
  local imagenet = ffi.new("copy_options", ffi.sizeof("copy_options"), nil,
    array("double", { 1 / 255 }), array("double", { 0.485, 0.456, 0.406 }),
    array("double", { 0.229, 0.224, 0.225 }), 1, 3, 3)
  check(pt.pt_tensor_copy(slot, crop, imagenet))

  local rgb = ffi.cast("float (*)[224][224]", pt.pt_tensor_data(slot))
  print(("pixel (10, 20): %.4f %.4f %.4f"):format(rgb[0][10][20], rgb[1][10][20], rgb[2][10][20]))
end

normalise()
collectgarbage()
local stats = ffi.new("stats", ffi.sizeof("stats"))
check(pt.pt_memory_get_stats(nil, stats))
print(("peak %d bytes, %d in use"):format(tonumber(stats.peak_bytes_in_use), tonumber(stats.bytes_in_use)))

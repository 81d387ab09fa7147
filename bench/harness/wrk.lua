-- Pipelines as many requests as its argument says, and prints the totals as a last line of JSON.
local batch

function init(args)
  batch = string.rep(wrk.format(), tonumber(args[1]))
end

function request()
  return batch
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests": %d, "us": %d, "p99_us": %d, "errors": %d}',
    summary.requests, summary.duration, latency:percentile(99),
    e.connect + e.read + e.write + e.status + e.timeout))
end

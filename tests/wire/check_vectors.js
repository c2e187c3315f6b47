// Holds examples/node/seal.js to the published vectors. It runs beside it, with the vectors' folder as its argument.
import { deepEqual, equal } from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { digestOf, recordDigest, resultDigest, rootOf, signed } from './seal.js'

const vectors = (name) => JSON.parse(readFileSync(`${process.argv[2]}/${name}.json`, 'utf8'))

for (const { json, digest } of vectors('digests')) equal(digestOf(JSON.parse(json)), digest)
for (const { digests, root } of vectors('roots')) equal(rootOf(digests), root)

const { seed, cases } = vectors('signatures')
for (const { record, digest } of cases) {
  equal(recordDigest(record), digest)
  deepEqual(signed(record, record.signature.keyId, Buffer.from(seed, 'base64')), record)
}

const { records, provenance, result } = vectors('result')
equal(rootOf(records.filter((record) => record.candidateId).map(recordDigest)), result.candidateRoot)
equal(rootOf(provenance.map(digestOf)), result.provenanceRoot)
equal(resultDigest(result), result.resultDigest)
console.log('every vector holds')

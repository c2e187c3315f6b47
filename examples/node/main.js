// Opens a run, signs and publishes one envelope, and checks the result. With `claimseal dev` running:
//
//     npm install && node main.js [KEY_FILE]
//
// Where the policy lists keys, give the file of one with the roles `orchestrator` and `producer`.
import { randomBytes, randomUUID } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { connect } from './kafka.js'
import { recordDigest, resultDigest, rootOf, signed } from './seal.js'

const { CLAIMSEAL_BOOTSTRAP: bootstrap = '127.0.0.1:9092', CLAIMSEAL_PREFIX: prefix = 'claimseal.' } = process.env
const [keyFile] = process.argv.slice(2)
const throwaway = { keyId: 'node-example', seed: randomBytes(32).toString('base64') }
const { keyId: node, seed } = keyFile ? JSON.parse(readFileSync(keyFile, 'utf8')) : throwaway

const runId = `node-${randomUUID()}`
const opening = { schemaVersion: 'run-opened.v1', runId, producers: [{ node }] }
const envelope = {
  schemaVersion: 'result-envelope.v1',
  candidateId: 'pricing-1',
  runId,
  producer: { node, attempt: '1', fence: 1 },
  inputs: [],
  sourceEpoch: 0,
  authorizationEpoch: 0,
  outputSchema: 'pricing.v1',
  versions: { implementation: 'node-example', model: 'none', prompt: 'none', policy: 'default' },
  claims: [{ claimId: 'price', subject: 'Vantage', predicate: 'list_price', value: 59999.5, unit: '€', evidence: ['page'] }],
  evidence: [{ evidenceId: 'page', kind: 'primary_quote', source: 'https://vantage.example/pricing' }],
  assumptions: [],
  scope: {},
  confidenceRationale: 'Quoted from the price list.',
}

async function main() {
  const client = connect(bootstrap)
  const records = [opening, envelope].map((record) => signed(record, node, Buffer.from(seed, 'base64')))
  await client.send(`${prefix}candidates`, records)

  const isFinal = (record) => record.schemaVersion === 'canonical-result.v1' || record.status === 'QUARANTINED'
  const result = await client.first([`${prefix}canonical`, `${prefix}receipts`], runId, isFinal, 60_000)
  if (result.status === 'QUARANTINED') throw new Error(`refused as ${result.reason}: ${result.detail}`)
  if (resultDigest(result) !== result.resultDigest) throw new Error('the result does not match its digest')
  if (rootOf([recordDigest(envelope)]) !== result.candidateRoot) throw new Error('the result is of another envelope')

  for (const { subject, predicate, value, unit, outcome } of result.answers) {
    console.log(JSON.stringify({ subject, predicate, value, unit, outcome }))
  }
  console.log(`verified ${result.resultDigest}`)
}

main().catch((error) => {
  console.error(error.message)
  process.exitCode = 1
})

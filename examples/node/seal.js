// claimseal's digests, roots and signatures. schemas/vectors has cases to test them against.
import { createHash, createPrivateKey, sign } from 'node:crypto'
import canonicalize from 'canonicalize'

const PKCS8_ED25519 = Buffer.from('302e020100300506032b657004220420', 'hex')

const sha256 = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest()
const spell = (hash) => `sha256:${hash.toString('hex')}`

export const digestOf = (value) => spell(sha256(canonicalize(value)))

export const recordDigest = ({ signature, ...unsigned }) => digestOf(unsigned)

export const resultDigest = ({ runId, status, candidateRoot, provenanceRoot, policyDigest, missingProducers, answers }) =>
  digestOf({ runId, status, candidateRoot, provenanceRoot, policyDigest, missingProducers, answers })

/** The record with its Ed25519 signature. `seed` is the private key's 32 bytes. */
export function signed({ signature, ...unsigned }, keyId, seed) {
  const key = createPrivateKey({ key: Buffer.concat([PKCS8_ED25519, seed]), format: 'der', type: 'pkcs8' })
  const value = sign(null, Buffer.from(canonicalize(unsigned)), key).toString('base64')
  return { ...unsigned, signature: { keyId, value } }
}

/** The RFC 6962 root whose leaves are these digests' 32 bytes, sorted. */
export function rootOf(digests) {
  const tree = (leaves) => {
    if (leaves.length === 0) return sha256()
    if (leaves.length === 1) return sha256(Buffer.of(0), leaves[0])
    const split = 2 ** Math.floor(Math.log2(leaves.length - 1))
    return sha256(Buffer.of(1), tree(leaves.slice(0, split)), tree(leaves.slice(split)))
  }
  return spell(tree([...digests].sort().map((digest) => Buffer.from(digest.slice('sha256:'.length), 'hex'))))
}

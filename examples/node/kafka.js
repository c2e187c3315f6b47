// A KafkaJS client that can read what a claimseal worker writes.
import { decompress } from 'fzstd'
import kafkajs from 'kafkajs'

const { CompressionCodecs, CompressionTypes, Kafka, Partitioners, logLevel } = kafkajs

// Workers compress with zstd, which KafkaJS leaves to a codec.
CompressionCodecs[CompressionTypes.ZSTD] = () => ({ decompress: async (frame) => Buffer.from(decompress(frame)) })

export function connect(bootstrap) {
  const kafka = new Kafka({ brokers: bootstrap.split(','), logLevel: logLevel.NOTHING })
  return {
    /** Keyed by run. This partitioner is Java's, so each record goes straight to the partition that owns its run. */
    async send(topic, records) {
      const createPartitioner = Partitioners.DefaultPartitioner
      const producer = kafka.producer({ createPartitioner, allowAutoTopicCreation: false })
      await producer.connect()
      const messages = records.map((record) => ({ key: record.runId, value: JSON.stringify(record) }))
      await producer.send({ topic, messages }).finally(() => producer.disconnect())
    },

    /** The first committed record about the run for which `wanted` holds. Workers write in transactions. */
    async first(topics, runId, wanted, timeoutMs) {
      const groupId = `node-example-${runId}`
      const consumer = kafka.consumer({ groupId, readUncommitted: false, allowAutoTopicCreation: false, maxWaitTimeInMs: 250 })
      await consumer.subscribe({ topics, fromBeginning: true })
      return new Promise((resolve, reject) => {
        setTimeout(reject, timeoutMs, new Error('no result came; is `claimseal worker` running?')).unref()
        consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || reject(payload.error))
        const eachMessage = async ({ message }) => {
          if (message.key?.toString() !== runId) return
          if (message.value[0] !== '{'.charCodeAt(0)) return reject(new Error('this example reads JSON, not Avro'))
          const record = JSON.parse(message.value)
          if (wanted(record)) resolve(record)
        }
        consumer.run({ autoCommit: false, eachMessage }).catch(reject)
      }).finally(() => consumer.disconnect())
    },
  }
}

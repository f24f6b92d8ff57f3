spring:
  application:
    name: shop
  datasource:
    url: ${DATABASE_URL}
    username: scheduler
    password: made-up-password
    hikari:
      maximum-pool-size: 10
      connection-timeout: 10000
      leak-detection-threshold: 5000
  quartz:
    job-store-type: jdbc
    scheduler-name: main
    properties:
      org.quartz.scheduler.instanceId: app1
      org.quartz.threadPool.threadCount: 5
      org.quartz.jobStore.isClustered: true
      org.quartz.jobStore.acquireTriggersWithinLock: true
---
spring:
  config.activate.on-profile: prod
  datasource.hikari.maximum-pool-size: ${POOL:20}

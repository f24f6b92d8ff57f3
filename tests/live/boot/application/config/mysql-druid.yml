spring:
  application:
    name: shop
  datasource:
    type: com.alibaba.druid.pool.DruidDataSource
    url: ${DATABASE_URL}
    username: scheduler
    password: canary-password
    druid:
      initialSize: 5
      minIdle: 5
      maxActive: 10
      maxWait: 10000
      validationQuery: SELECT 1 FROM DUAL
      timeBetweenEvictionRunsMillis: 2000
      removeAbandoned: true
      removeAbandonedTimeout: 1800
      logAbandoned: true
      filters: stat
  quartz:
    job-store-type: jdbc
    scheduler-name: main
    properties:
      org:
        quartz:
          scheduler:
            instanceId: AUTO
          threadPool:
            threadCount: 5
          jobStore:
            isClustered: true

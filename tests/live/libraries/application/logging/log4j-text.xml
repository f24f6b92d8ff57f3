<Configuration>
  <Appenders>
    <Console name="console"><PatternLayout pattern="%d [%t] %-5level %logger{1.} - %msg%n"/></Console>
  </Appenders>
  <Loggers>
    <Root level="INFO"><AppenderRef ref="console"/></Root>
  </Loggers>
</Configuration>

<Configuration>
  <Appenders>
    <Console name="console"><JsonTemplateLayout/></Console>
  </Appenders>
  <Loggers>
    <Root level="INFO"><AppenderRef ref="console"/></Root>
  </Loggers>
</Configuration>
